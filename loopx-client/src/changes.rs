//! A subscription that resumes from its cursor whenever it is cut off or falls behind.

use std::sync::Arc;

use jsonrpsee::core::client::{Subscription, SubscriptionClientT};
use loopx_proto::{Change, GetDaemon, Method, Subscribe, UNSUBSCRIBE};

use crate::{Client, Connection, Error, Json, Result};

pub struct Changes {
    client: Client,
    params: Subscribe,
    subscription: Subscription<Change>,
    /// Subscriptions in a row that ended before they gave a change, on a connection that stayed up.
    barren: u32,
    connection: Arc<Connection>,
}

impl Changes {
    pub(crate) async fn start(client: Client, mut params: Subscribe) -> Result<Self> {
        // To resume, "now" has to be a cursor.
        if params.after.is_none() {
            params.after = Some(client.call(&GetDaemon {}).await?.cursor);
        }
        let (subscription, connection) = subscribe(&client, &params, false).await?;
        Ok(Self { client, params, subscription, barren: 0, connection })
    }

    /// Waits for the next change. It is safe to drop this future and call again.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            if let Some(change) = self.subscription.next().await.transpose()? {
                (self.params.after, self.barren) = (Some(change.cursor), 0);
                return Ok(change);
            }
            self.barren += u32::from(self.connection.rpc.is_connected());
            if self.barren > 5 {
                return Err(Error::Rpc {
                    code: -32603,
                    message: "the daemon cannot read its log from here".to_owned(),
                });
            }
            (self.subscription, self.connection) = subscribe(&self.client, &self.params, true).await?;
        }
    }
}

async fn subscribe(
    client: &Client,
    params: &Subscribe,
    resuming: bool,
) -> Result<(Subscription<Change>, Arc<Connection>)> {
    let attempt = |connection: Arc<Connection>| async move {
        Ok((connection.rpc.subscribe(Subscribe::NAME, Json::new(params)?, UNSUBSCRIBE).await?, connection))
    };
    client.retrying(true, resuming, attempt).await
}
