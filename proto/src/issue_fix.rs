//! Issue-Fix.

use crate::*;

#[apply(params!)]
pub struct StartIssueFix {
    pub goal: GoalId,
}

#[apply(wire!)]
pub struct IssueFixStarted {}
