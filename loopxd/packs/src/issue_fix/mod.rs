//! Issue-Fix.

use serde::{Deserialize, Serialize};

use crate::{Reduction, Situation};

pub const PROVIDER: &str = "github";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueFix {}

impl IssueFix {
    pub(crate) fn reduce(&self, _: &Situation<'_>) -> Result<Reduction, String> {
        Err("not built yet".to_owned())
    }
}
