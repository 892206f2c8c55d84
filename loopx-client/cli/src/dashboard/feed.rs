//! The daemon's changes, boiled down to one number that rises. The page reads again whatever it shows.

use std::{convert::Infallible, time::Duration};

use loopx_client::{Client, Error};
use loopx_proto::Subscribe;
use tokio::{sync::watch, time};

use super::api::Problem;

/// Changes that come within this time of each other wake the page once.
const GATHER: Duration = Duration::from_millis(100);
/// A request that nothing answers is ended before a browser or a tunnel gives up on it.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
const RECONNECT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Feed(watch::Sender<Pulse>);

#[derive(Default)]
struct Pulse {
    version: u64,
    outage: Option<Problem>,
}

impl Feed {
    pub(super) async fn follow(&self, client: &Client) -> Infallible {
        loop {
            let Err(error) = self.relay(client).await;
            let outage = Some(Problem::from(&error));
            if outage != self.outage() {
                self.beat(outage);
            }
            time::sleep(RECONNECT).await;
        }
    }

    async fn relay(&self, client: &Client) -> Result<Infallible, Error> {
        // `subscribe` and `next` would retry in silence for seconds, while the page went on saying that it is live.
        client.connect().await?;
        let mut changes = client.subscribe(Subscribe::default()).await?;
        let relay = async {
            loop {
                self.beat(None);
                changes.next().await?;
            }
        };
        tokio::select! {
            biased;
            () = client.disconnected() => Err(Error::NotRunning),
            failed = relay => failed,
        }
    }

    fn beat(&self, outage: Option<Problem>) {
        self.0.send_modify(|pulse| *pulse = Pulse { version: pulse.version + 1, outage });
    }

    /// Why the daemon cannot be reached, if it cannot.
    pub(super) fn outage(&self) -> Option<Problem> {
        self.0.borrow().outage.clone()
    }

    /// The version, once it is no longer `seen`, or after a while.
    pub(super) async fn after(&self, seen: Option<u64>) -> u64 {
        let mut pulses = self.0.subscribe();
        let _ = time::timeout(LONGEST_WAIT, pulses.wait_for(|pulse| Some(pulse.version) != seen)).await;
        time::sleep(GATHER).await;
        self.0.borrow().version
    }
}
