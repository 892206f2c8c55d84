//! The provider of Issue-Fix: the owner's own `gh` and `git`.

mod act;
mod api;
mod checks;
mod git;
mod observe;
mod pulls;
mod quotes;
mod survey;

use loopx_packs::issue_fix::Act;
use loopx_proto::{ProviderCall, ProviderProfile};
use serde_json::{Value, json};
pub(crate) use survey::{Survey, survey};

use super::{Result, Site};
use crate::process;

pub(super) async fn call(call: &ProviderCall, site: &Site<'_>) -> Result<Value> {
    match call {
        // Whether it is signed in depends on the host, and shows at the first look.
        ProviderCall::Check => {
            let reason = missing_program(site).map(|program| format!("{program} is not on the goal's PATH"));
            let effects = Act::KINDS.iter().filter_map(|kind| kind.parse().ok()).collect();
            Ok(json!(ProviderProfile { ready: reason.is_none(), reason, effects }))
        }
        ProviderCall::Observe { subject, branch } => {
            let case =
                loopx_proto::decode(subject.clone()).map_err(|error| format!("cannot read its case: {error}"))?;
            Ok(json!(observe::facts(site, &case, branch.as_deref()).await?))
        }
        ProviderCall::ReadBack { effect } => Ok(json!(act::read_back(site, &Act::of(effect)?).await?)),
        ProviderCall::Perform { effect } => act::perform(site, &Act::of(effect)?).await.map(|()| Value::Null),
    }
}

fn missing_program(site: &Site<'_>) -> Option<&'static str> {
    ["gh", "git"].into_iter().find(|program| !process::on_path(program, site.spec.env.as_ref()))
}
