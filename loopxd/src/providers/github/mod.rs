//! GitHub, through the user's own `gh` and `git`.

use loopx_proto::ProviderCall;
use serde_json::Value;

use super::Site;

pub(super) async fn call(_: &ProviderCall, Site { spec, limit, stop }: Site<'_>) -> Result<Value, String> {
    let _ = (spec, limit, stop);
    Err("is not built yet".to_owned())
}
