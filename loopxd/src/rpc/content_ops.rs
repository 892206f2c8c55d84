//! Methods of content-ops and its computer-use contract.

use loopx_kernel::{NoteRefused, check_record, refuse_secrets};
use loopx_proto::{
    Actor, AddContent, CheckRecord, DeclareRuntime, Empty, ErrorCode, GetActionRequest, Settled, SubmitActionReceipt,
};

use super::{
    Result,
    call::{Call, Registry},
};

pub(super) fn register(methods: &mut Registry) {
    methods.command::<AddContent>();
    methods.command::<DeclareRuntime>();
    methods.on(|GetActionRequest { turn }, call| {
        call.service.engine.read(turn.goal.clone(), move |view| view.action_request(&turn))
    });
    methods.on(submit_action_receipt);
    methods.inline(|CheckRecord { kind, record }, _, _| {
        refuse_secrets(&record).and_then(|()| check_record(kind, &record)).map(|()| Empty {})
    });
}

async fn submit_action_receipt(params: SubmitActionReceipt, call: Call) -> Result<Settled> {
    let engine = &call.service.engine;
    let first = call.prepare(async {
        let first = engine.write(params.clone(), call.caller()).await;
        if let Err(refusal) = &first {
            // What the receipt tells of is durable before its agent can send another.
            let noted = engine.write(NoteRefused(params.clone()), Actor::Daemon).await;
            if let Err(cause) = noted
                && (refusal.code == ErrorCode::OwnerRequired
                    || matches!(cause.code, ErrorCode::StoreUnavailable | ErrorCode::Overloaded))
            {
                return Err(cause);
            }
        }
        first
    });
    let first = first.await?;
    call.collect(first, params.turn.clone(), params.wait, params).await
}
