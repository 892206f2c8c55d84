//! `startIssueFix`.

use loopx_proto::{Refusal, StartIssueFix};

use super::call::Registry;

pub(super) fn register(methods: &mut Registry) {
    methods.on(|_: StartIssueFix, _| async { Err(Refusal::invalid("not built yet")) });
}
