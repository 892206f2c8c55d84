//! `loopx effect` and `loopx provider`.

use anyhow::Context as _;
use clap::{Args, Subcommand};
use loopx_proto::{
    AddProvider, AddTodo, AllowEffect, CardId, CheckProvider, EffectClass, EffectRequest, EnableProvider, GetCard,
    GetGoal, Key, Method, ProviderView, RemoveProvider, RevokeEffect, StandingApproval, TodoTerms, UpdateTodo,
};
use serde_json::Value;

use super::{host, todo::added, values};
use crate::{
    context::{Context, Exit},
    render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum EffectCommand {
    /// Add a todo that acts on the world outside. A write or a use of credentials waits for the owner's approval
    Request {
        /// What is to be done
        text: String,
        /// Such as deploy.staging
        #[arg(long)]
        kind: Key,
        /// read, draft, external_write or credential_use
        #[arg(long, default_value = "external_write", value_parser = values::word::<EffectClass>)]
        class: EffectClass,
        /// Where it acts, such as a repository or a site
        #[arg(long)]
        scope: String,
        /// A name for this one effect, so that it cannot be requested twice
        #[arg(long)]
        key: Key,
        #[command(flatten)]
        content: Content,
        /// Have the daemon carry it out through this provider, and not an agent
        #[arg(long)]
        provider: Option<Key>,
        /// Wait for these cards
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        after: Vec<CardId>,
    },
    /// Change what a todo's effect sends, or where. An approval that it had no longer counts
    Amend {
        id: CardId,
        /// Where it acts
        #[arg(long)]
        scope: Option<String>,
        #[command(flatten)]
        content: Content,
    },
    /// Approve one kind of effect from now on, without a gate for each
    Allow {
        kind: Key,
        /// Only with exactly this scope
        #[arg(long)]
        scope: Option<String>,
    },
    /// Take a standing approval back
    Revoke { kind: Key },
    /// List the standing approvals
    List,
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct Content {
    /// Exactly what is sent, as text
    #[arg(long, value_name = "TEXT")]
    content: Option<String>,
    /// The same, as JSON
    #[arg(long, value_name = "JSON")]
    json: Option<String>,
}

impl Content {
    fn value(self) -> anyhow::Result<Option<Value>> {
        let json = self.json.map(|json| serde_json::from_str(&json)).transpose().context("--json")?;
        Ok(json.or(self.content.map(Value::String)))
    }
}

impl EffectCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.goal().await?;
        match self {
            Self::Request { text, kind, class, scope, key, content, provider, after } => {
                let effect = EffectRequest {
                    kind,
                    class,
                    scope,
                    idempotency_key: key,
                    content: content.value()?.unwrap_or_default(),
                    provider,
                };
                let after = Some(Some(after.into_iter().map(Into::into).collect()));
                let terms = TodoTerms { effect: Some(effect), after, ..TodoTerms::default() };
                cx.show(&AddTodo { goal, text, class: None, terms }, |result| added("Added", result)).await
            }
            Self::Amend { id, scope, content } => {
                let content = content.value()?;
                anyhow::ensure!(scope.is_some() || content.is_some(), "give --scope, --content or --json");
                let card = cx.client.call(&GetCard { goal: goal.clone(), card: id }).await?;
                let old = card.todo.effect.with_context(|| format!("{id} has no effect"))?.request;
                let (scope, content) = (scope.unwrap_or(old.scope), content.unwrap_or(old.content));
                let terms = TodoTerms { effect: Some(EffectRequest { scope, content, ..old }), ..TodoTerms::default() };
                let update = UpdateTodo { goal, todo: id, expected_revision: Some(card.revision), text: None, terms };
                cx.show(&update, |result| added("Changed", result)).await
            }
            Self::Allow { kind, scope } => {
                let allowed = render::standing_approval(&StandingApproval { kind: kind.clone(), scope: scope.clone() });
                cx.show(&AllowEffect { goal, kind, scope }, |_| {
                    format!(
                        "{allowed}, needs no gate until you revoke that. This replaces any earlier standing approval \
                         for that kind."
                    )
                })
                .await
            }
            Self::Revoke { kind } => {
                cx.show(&RevokeEffect { goal, kind: kind.clone() }, |_| format!("{kind} needs a gate again.")).await
            }
            Self::List => {
                cx.show(&GetGoal::new(goal), |goal| match goal.standing_approvals.is_empty() {
                    true => "There is no standing approval.".to_owned(),
                    false => render::lines(goal.standing_approvals.iter().map(render::standing_approval)),
                })
                .await
            }
        }
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum ProviderCommand {
    /// Add a provider or replace its command, and check it. The exit status is 1 if it is not ready
    Add {
        name: Key,
        /// The program: a call on stdin, JSON on stdout
        #[arg(last = true, required = true, value_name = "COMMAND")]
        command: Vec<String>,
    },
    /// List the goal's providers as they were last checked
    List,
    /// Ask a provider again whether it is ready. The exit status is 1 if it is not
    Check { name: Key },
    /// Let the daemon run a provider again, and check it
    Enable { name: Key },
    /// Run a provider no more. What needs it waits
    Disable { name: Key },
    /// Remove a provider
    Remove { name: Key },
}

impl ProviderCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let goal = cx.goal().await?;
        match self {
            Self::Add { name, command } => {
                checked(cx, &AddProvider { goal, provider: name, argv: host::command(command)? }).await
            }
            Self::Check { name } => checked(cx, &CheckProvider { goal, provider: name }).await,
            Self::Enable { name } => checked(cx, &EnableProvider { goal, provider: name, enabled: true }).await,
            Self::Disable { name } => {
                cx.show(&EnableProvider { goal, provider: name, enabled: false }, render::provider).await
            }
            Self::Remove { name } => {
                cx.show(&RemoveProvider { goal, provider: name.clone() }, |_| format!("Removed {name}.")).await
            }
            Self::List => {
                cx.show(&GetGoal::new(goal), |goal| match goal.providers.is_empty() {
                    true => "There is no provider. Add one with `loopx provider add`.".to_owned(),
                    false => render::lines(goal.providers.iter().map(render::provider)),
                })
                .await
            }
        }
    }
}

async fn checked(cx: &Context, call: &impl Method<Result = ProviderView>) -> anyhow::Result<Exit> {
    let provider = cx.call(call, render::provider).await?;
    Ok(if provider.profile.is_some_and(|profile| profile.ready) { Exit::Ok } else { Exit::Error })
}
