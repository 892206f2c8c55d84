//! `loopx todo`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use loopx_proto::{
    AddRecurring, AddTodo, AddTodos, AgentId, CardAdded, CardClass, CardId, CardPage, CardRef, CardStatus, CloseAs,
    CloseCard, EffectState, GetCard, GetGoal, Key, ListTodos, NewTodo, Outcome, Patch, SupersedeTodo, Time, TodoFacts,
    TodoTerms, UpdateTodo, Zone,
};

use super::{
    settings::check_warning,
    turn::{ClaimArgs, ReceiptArgs},
    values,
};
use crate::{
    context::{Context, Exit, shell},
    plan, render,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum TodoCommand {
    /// Add a todo, a recurring todo, a blocker, a user action or a whole plan
    Add(Box<AddArgs>),
    /// List open cards of all classes, oldest first
    List {
        /// open, done, superseded or cancelled
        #[arg(long, default_value = "open", value_parser = values::word::<CardStatus>)]
        status: CardStatus,
        /// Cards of every status
        #[arg(long, conflicts_with = "status")]
        all: bool,
        #[command(flatten)]
        page: PageArgs,
    },
    /// Show one card
    Show { id: CardId },
    /// Change a todo. Lists are added to; --clear empties one first
    Update {
        id: CardId,
        /// A new text
        #[arg(long)]
        text: Option<String>,
        /// Remove a restriction (repeatable)
        #[arg(long, value_enum, value_name = "WHAT")]
        clear: Vec<Term>,
        #[command(flatten)]
        terms: Box<TermsArgs>,
    },
    /// Start a turn, on this todo if one is named
    Claim(ClaimArgs),
    /// Report the agent's live turn as done
    Complete {
        /// Refuse unless the turn is on this todo
        id: Option<CardId>,
        #[command(flatten)]
        receipt: Box<ReceiptArgs>,
    },
    /// Replace a todo with one that takes over its restrictions and dependents
    Supersede {
        id: CardId,
        /// The new todo
        text: String,
        /// Why the old one will not do
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        terms: Box<TermsArgs>,
    },
    /// Mark a card as done, without a receipt or a check
    Close(CloseArgs),
    /// Cancel a card
    Cancel(CloseArgs),
}

#[derive(Args)]
pub(crate) struct PageArgs {
    /// At most this many [default: 100]
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<u32>,
    /// Start after this card
    #[arg(long, value_name = "ID")]
    pub(super) cursor: Option<CardId>,
}

#[derive(Args)]
pub(crate) struct CloseArgs {
    id: CardId,
    /// Why. On a blocker or user action this reaches the agent
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub(crate) struct AddArgs {
    /// What is to be done
    #[arg(required_unless_present = "from")]
    text: Option<String>,
    /// A Markdown task list or JSON Lines, added all or nothing; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "TermsArgs", "blocker", "user_action", "cron"])]
    from: Option<PathBuf>,
    /// Add a blocker: something outside that stops the work
    #[arg(long, conflicts_with = "user_action")]
    blocker: bool,
    /// Add a reminder for the owner, which blocks nothing
    #[arg(long)]
    user_action: bool,
    /// Add it again at each occurrence of a five-field expression, such as "0 9 * * 1-5"
    #[arg(long, value_name = "EXPRESSION")]
    cron: Option<String>,
    /// The time zone of --cron [default: this machine's]
    #[arg(long, requires = "cron")]
    zone: Option<Zone>,
    #[command(flatten)]
    terms: TermsArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Terms")]
pub(crate) struct TermsArgs {
    /// 0 goes first and 3 last [a new todo: 1]
    #[arg(short, long, value_parser = values::priority)]
    priority: Option<u8>,
    /// A shell command that must pass before `done` is accepted
    #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
    check: Option<String>,
    /// Wait for these cards
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Vec<CardId>,
    /// Wait for a time, or for a duration from now
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    resume_at: Option<Time>,
    /// Only this agent may take it
    #[arg(long, value_name = "AGENT")]
    assignee: Option<AgentId>,
    /// These agents may not take it
    #[arg(long = "exclude", value_name = "AGENT", value_delimiter = ',')]
    excluded: Vec<AgentId>,
    /// It needs these capabilities
    #[arg(long = "capability", value_name = "NAME", value_delimiter = ',')]
    capabilities: Vec<Key>,
    /// It needs these decisions to be approved
    #[arg(long = "decision", value_name = "KEY", value_delimiter = ',')]
    decisions: Vec<Key>,
    /// It takes a slot in this pool
    #[arg(long, value_name = "NAME")]
    pool: Option<Key>,
    /// It is a review of this todo: it waits for it, and excludes whoever did it
    #[arg(long, value_name = "ID")]
    reviews: Option<CardId>,
    /// The files that it may change (repeatable)
    #[arg(long = "write-scope", value_name = "GLOB")]
    write_scopes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Term {
    Check,
    After,
    ResumeAt,
    Assignee,
    Exclude,
    Capability,
    Decision,
    Pool,
    Reviews,
    WriteScope,
}

impl TermsArgs {
    /// The wire replaces lists, so additions are sent together with what the todo has.
    fn over(self, old: TodoFacts, clear: &[Term]) -> TodoTerms {
        fn one<T>(given: Option<T>, cleared: bool) -> Patch<T> {
            (cleared || given.is_some()).then_some(given)
        }
        fn list<T>(given: Vec<T>, old: Vec<T>, cleared: bool) -> Patch<Vec<T>> {
            (cleared || !given.is_empty()).then(|| Some(old.into_iter().filter(|_| !cleared).chain(given).collect()))
        }
        let references = |ids: Vec<CardId>| ids.into_iter().map(CardRef::Id).collect();
        let cleared = |term| clear.contains(&term);
        TodoTerms {
            priority: self.priority,
            check: one(self.check.map(shell), cleared(Term::Check)),
            after: list(references(self.after), references(old.after), cleared(Term::After)),
            resume_at: one(self.resume_at, cleared(Term::ResumeAt)),
            assignee: one(self.assignee, cleared(Term::Assignee)),
            excluded_agents: list(self.excluded, old.excluded_agents, cleared(Term::Exclude)),
            requires_capabilities: list(self.capabilities, old.requires_capabilities, cleared(Term::Capability)),
            requires_decisions: list(self.decisions, old.requires_decisions, cleared(Term::Decision)),
            reviews: one(self.reviews.map(CardRef::Id), cleared(Term::Reviews)),
            pool: one(self.pool, cleared(Term::Pool)),
            write_scopes: list(self.write_scopes, old.write_scopes, cleared(Term::WriteScope)),
            ..TodoTerms::default()
        }
    }

    fn terms(self) -> TodoTerms {
        self.over(TodoFacts::default(), &[])
    }
}

pub(super) fn added(verb: &str, added: &CardAdded) -> String {
    let gate = added.gate.map(|gate| format!(" It waits for the owner to approve its command: gate {gate}."));
    format!("{verb} {}.{}", added.id, gate.unwrap_or_default())
}

pub(super) fn listing(page: &CardPage, none: &str, line: impl Fn(&loopx_proto::Card) -> String) -> String {
    let more = page.cursor.map(|cursor| format!("{} in all. For more, add --cursor {cursor}", page.total));
    if page.items.is_empty() { none.to_owned() } else { render::lines(page.items.iter().map(line).chain(more)) }
}

impl TodoCommand {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let check = match &self {
            Self::Add(args) => args.terms.check.clone(),
            Self::Update { terms, .. } | Self::Supersede { terms, .. } => terms.check.clone(),
            _ => None,
        };
        let exit = self.act(cx).await?;
        // The write has happened, so a failure to look must not pass for its failure.
        if let Some(line) = check.filter(|_| !cx.is_json())
            && let Ok(goal) = cx.goal().await
            && let Ok(view) = cx.client.call(&GetGoal::new(goal)).await
        {
            cx.say(&render::Sheet::default().rows("warning", check_warning(&line, &view.project)).text());
        }
        Ok(exit)
    }

    async fn act(self, cx: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Add(args) => args.run(cx).await,
            Self::List { status, all, page } => {
                let list = ListTodos {
                    goal: cx.goal().await?,
                    status: (!all).then_some(status),
                    limit: page.limit,
                    cursor: page.cursor,
                };
                let none =
                    if all { "No cards.".to_owned() } else { format!("No {status} cards. --all lists the others.") };
                cx.show(&list, |page| listing(page, &none, render::card_line)).await
            }
            Self::Show { id } => cx.show(&GetCard { goal: cx.goal().await?, card: id }, render::card).await,
            Self::Update { id, text, clear, terms } => {
                let goal = cx.goal().await?;
                let card = cx.client.call(&GetCard { goal: goal.clone(), card: id }).await?;
                let terms = terms.over(card.todo, &clear);
                anyhow::ensure!(text.is_some() || terms != TodoTerms::default(), "nothing to change");
                let update = UpdateTodo { goal, todo: id, expected_revision: Some(card.revision), text, terms };
                cx.show(&update, |result| added("Changed", result)).await
            }
            Self::Claim(args) => args.run(cx).await,
            Self::Complete { id, receipt } => receipt.submit(cx, Outcome::Done, id).await,
            Self::Supersede { id, text, reason, terms } => {
                let by = NewTodo { text, class: None, terms: terms.terms() };
                let supersede =
                    SupersedeTodo { goal: cx.goal().await?, todo: id, reason, by, agent: cx.named_agent()? };
                cx.show(&supersede, |result| added(&format!("Superseded {id} with"), result)).await
            }
            Self::Close(args) => args.run(cx, CloseAs::Done).await,
            Self::Cancel(args) => args.run(cx, CloseAs::Cancelled).await,
        }
    }
}

impl CloseArgs {
    pub(super) async fn run(self, cx: &Context, status: CloseAs) -> anyhow::Result<Exit> {
        let close = CloseCard { goal: cx.goal().await?, card: self.id, status, reason: self.reason };
        let card = cx.client.call(&GetCard { goal: close.goal.clone(), card: self.id }).await?;
        let warning = match card.todo.effect.map(|effect| effect.state) {
            Some(EffectState::Attempted) => " Its effect was attempted, and may have happened or still happen.",
            _ => "",
        };
        cx.show(&close, |_| format!("{} is {status}.{warning}", self.id)).await
    }
}

impl AddArgs {
    async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        if let Some(file) = &self.from {
            let todos = plan::read(file)?;
            let summary = |added: &loopx_proto::CardsAdded| match added.ids.as_slice() {
                [first, .., last] => {
                    format!("Added {}: {first} to {last}.", render::count(added.ids.len() as u64, "card"))
                }
                ids => format!("Added {}.", render::joined(ids)),
            };
            return cx.show(&AddTodos { goal: cx.goal().await?, todos }, summary).await;
        }
        let class = self.blocker.then_some(CardClass::Blocker).or(self.user_action.then_some(CardClass::UserAction));
        let (goal, text, terms) = (cx.goal().await?, self.text.unwrap_or_default(), self.terms.terms());
        let Some(cron) = self.cron else {
            return cx.show(&AddTodo { goal, text, class, terms }, |result| added("Added", result)).await;
        };
        let recurring = AddRecurring {
            goal: goal.clone(),
            cron,
            zone: values::zone_or_local(self.zone)?,
            todo: NewTodo { text, class, terms },
        };
        let card = cx.call_quietly(&recurring).await?.id;
        let next = cx.client.call(&GetCard { goal, card }).await?.recurrence.and_then(|recurrence| recurrence.next_at);
        cx.say(&format!(
            "Added {card}, in {}. It first comes round at {}.",
            recurring.zone,
            next.map(render::time).unwrap_or_default()
        ));
        Ok(Exit::Ok)
    }
}
