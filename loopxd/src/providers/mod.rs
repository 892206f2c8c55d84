//! The providers that are built in. Each answers the same calls as an outside command does.

pub(crate) mod github;
pub(crate) mod local;

use loopx_proto::{Dur, Key, ProviderCall};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::process::Spec;

/// Where a provider runs its own commands.
pub(crate) struct Site<'a> {
    /// In the project directory and the goal's environment, with no argv yet.
    pub(crate) spec: Spec,
    /// For each command.
    pub(crate) limit: Dur,
    pub(crate) stop: &'a CancellationToken,
}

/// An error completes the sentence "the provider …".
pub(crate) async fn call(name: &Key, call: &ProviderCall, site: Site<'_>) -> Result<Value, String> {
    match name.as_str() {
        loopx_packs::issue_fix::PROVIDER => github::call(call, site).await,
        _ => Err("is not built into this version".to_owned()),
    }
}
