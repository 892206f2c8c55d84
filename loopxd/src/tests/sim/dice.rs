//! All of a run's chance, and the texts and cards that it makes up.

use std::{fmt::Debug, str::FromStr};

use fastrand::Rng;
use loopx_proto::{
    AgentId, Argv, CardId, CardRef, Dur, EffectClass, EffectRequest, Key, NewTodo, Scope, Time, TodoTerms, Usage,
};

use super::model::{Card, Goal};

pub(super) const EFFECT_KIND: &str = "blog.post";
pub(super) const PROVIDER: &str = "blog";

pub(super) struct Dice {
    pub(super) rng: Rng,
    serial: u64,
    /// Some texts are as long as they may be.
    wordy: bool,
    /// One term of a todo in this many is set.
    plainness: u32,
}

pub(super) fn name<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(super) fn argv(program: &str) -> Argv {
    vec![program.to_owned()]
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { serial: 0, wordy: rng.u8(..12) == 0, plainness: rng.u32(4..24), rng }
    }

    pub(super) fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    pub(super) fn maybe<T>(&mut self, one_in: u32, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(one_in).then(|| make(self))
    }

    pub(super) fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(Vec::from_iter(items))
    }

    pub(super) fn among<T, const N: usize>(&mut self, items: [T; N]) -> T {
        self.rng.choice(items).unwrap()
    }

    pub(super) fn minutes(&mut self, most: u64) -> Dur {
        Dur::minutes(self.rng.u64(1..=most))
    }

    pub(super) fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// A text that no other write has, of at most `bytes`.
    pub(super) fn text(&mut self, bytes: usize) -> String {
        let mut text = format!("No. {} of the plan", self.serial());
        if self.wordy && self.one_in(3) {
            // These grow by different amounts in JSON.
            let filler = self.among(["word ", "\"\\\n", "漢字", "\u{1}"]);
            text += &filler.repeat(self.rng.usize(..bytes - text.len()) / filler.len());
        }
        text
    }

    pub(super) fn usage(&mut self) -> Option<Usage> {
        let cost_usd = self.maybe(2, |dice| dice.rng.u32(..200) as f64 / 100.0);
        let usage = Usage { input_tokens: Some(self.rng.u64(..9_000)), output_tokens: Some(100), cost_usd };
        (!self.one_in(4)).then_some(usage)
    }

    pub(super) fn agent(&mut self, goal: &Goal) -> AgentId {
        self.pick(goal.agents.keys()).cloned().unwrap_or_else(|| name("nobody"))
    }

    /// An open card that passes the test, or else perhaps a closed one.
    pub(super) fn card(&mut self, goal: &Goal, test: impl Fn(&Card) -> bool) -> CardId {
        let open = self.pick(goal.cards.iter().filter(|card| test(card))).filter(|_| !self.one_in(8));
        open.map_or_else(|| CardId(goal.last_card.0.saturating_sub(self.rng.u32(..8))), |card| card.id)
    }

    pub(super) fn todo_of(&mut self, goal: &Goal) -> CardId {
        self.card(goal, |card| card.terms().is_some())
    }

    pub(super) fn capability(&mut self) -> Key {
        name(self.among(["gpu", "net"]))
    }

    fn decision(&mut self) -> Key {
        name(self.among(["ship", "spend", "rename"]))
    }

    pub(super) fn scope(&mut self, goal: &Goal) -> Scope {
        match self.rng.u8(..8) {
            0 => Scope::Global,
            1 => Scope::Agent(self.agent(goal)),
            2..=4 => Scope::Decision(self.decision()),
            _ => Scope::Todo(self.card(goal, |card| !card.is_question()).into()),
        }
    }

    pub(super) fn effect(&mut self) -> EffectRequest {
        let key = format!("post-{}", self.serial());
        EffectRequest {
            kind: name(EFFECT_KIND),
            class: EffectClass::ExternalWrite,
            scope: "blog.example.com".to_owned(),
            idempotency_key: name(&key),
            content: self.text(4_000).into(),
            provider: self.maybe(3, |_| name(PROVIDER)),
        }
    }

    fn term<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<Option<T>> {
        self.maybe(self.plainness, make).map(Some)
    }

    pub(super) fn terms(&mut self, goal: &Goal, wall: Time) -> TodoTerms {
        TodoTerms {
            priority: self.maybe(2, |dice| dice.rng.u8(..4)),
            after: self.term(|dice| (0..dice.rng.u8(1..3)).map(|_| dice.card(goal, |_| true).into()).collect()),
            resume_at: self.term(|dice| wall + dice.minutes(600)),
            assignee: self.term(|dice| dice.agent(goal)),
            excluded_agents: self.term(|dice| vec![dice.agent(goal)]),
            requires_capabilities: self.term(|dice| (0..dice.rng.u8(1..3)).map(|_| dice.capability()).collect()),
            requires_decisions: self.term(|dice| vec![dice.decision()]),
            pool: self.term(|_| name("gpu")),
            reviews: self.term(|dice| CardRef::from(dice.todo_of(goal))).filter(|_| self.one_in(2)),
            write_scopes: self.term(|dice| vec![dice.among(["src/**", "src/parser/**", "docs/**"]).to_owned()]),
            check: self.maybe(4, |dice| Some(argv(dice.among(["make", "make", "make", "lint"])))),
            ..TodoTerms::default()
        }
    }

    pub(super) fn todo(&mut self, goal: &Goal, wall: Time) -> NewTodo {
        let effect = self.term(Self::effect).flatten();
        NewTodo { terms: TodoTerms { effect, ..self.terms(goal, wall) }, ..NewTodo::new(self.text(16_000)) }
    }
}
