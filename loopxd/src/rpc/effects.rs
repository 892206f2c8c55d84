//! Methods on effects and providers.

use loopx_kernel::Command;
use loopx_proto::{
    AddProvider, AllowEffect, CheckProvider, EnableProvider, Key, ProviderView, RemoveProvider, RevokeEffect, Written,
};

use super::{
    Result,
    call::{Call, Registry},
};

pub(super) fn register(methods: &mut Registry) {
    methods.command::<AllowEffect>();
    methods.command::<RevokeEffect>();
    methods.on(|params: AddProvider, call| checked(params.provider.clone(), params, call));
    methods.on(|params: EnableProvider, call| checked(params.provider.clone(), params, call));
    methods.on(|params: CheckProvider, call| checked(params.provider.clone(), params, call));
    methods.command::<RemoveProvider>();
}

/// Answers when the check that the command calls for has ended.
async fn checked(name: Key, command: impl Command<Reply = Written> + Sync, call: Call) -> Result<ProviderView> {
    let (engine, goal, awaited) = (&call.service.engine, command.goal().clone(), name.clone());
    engine.write(command, call.caller()).await?;
    let done = engine.until(goal.clone(), move |view| !view.is_checking_provider(&awaited));
    call.patiently(loopx_proto::limits::RECEIPT_WAIT * 3, done).await;
    engine.read(goal, move |view| view.provider(&name)).await
}
