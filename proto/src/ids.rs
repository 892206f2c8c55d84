//! Identifiers. Each is valid by construction and safe to print in a shell command.

use std::{fmt, str::FromStr, sync::Arc};

/// Puts a type on the wire as the string that its `Display` and `FromStr` agree on.
macro_rules! string_form {
    ($name:ident, $($schema:tt)*) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", $($schema)*})
            }
        }
    };
}
pub(crate) use string_form;

/// Says what a value should have looked like, without repeating it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct Expected(pub &'static str);

macro_rules! name {
    ($name:ident, $doc:literal, $length:literal, $punctuation:literal, $expected:literal) => {
        #[doc = $doc]
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Expected;

            fn from_str(text: &str) -> Result<Self, Expected> {
                let valid = text.len() <= $length
                    && text.starts_with(char::is_alphanumeric)
                    && text.chars().all(|c| c.is_alphanumeric() || $punctuation.contains(c));
                valid.then(|| Self(text.into())).ok_or(Expected($expected))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        string_form!($name, "description": $doc, "minLength": 1, "maxLength": $length);
    };
}

name!(
    GoalId,
    "A goal's name: letters, digits and `._-`.",
    64,
    "._-",
    "a name of up to 64 bytes: a letter or digit, then letters, digits and ._-"
);
name!(
    AgentId,
    "An agent's name within a goal: letters, digits and `._-`.",
    64,
    "._-",
    "a name of up to 64 bytes: a letter or digit, then letters, digits and ._-"
);
name!(
    MachineId,
    "A machine's name among those that share a store: letters, digits and `._-`.",
    64,
    "._-",
    "a name of up to 64 bytes: a letter or digit, then letters, digits and ._-"
);
name!(
    Key,
    "The name of a capability, decision, pool or provider account: letters, digits and `._-:/@+`.",
    128,
    "._-:/@+",
    "a key of up to 128 bytes: a letter or digit, then letters, digits and ._-:/@+"
);

name!(
    CandidateName,
    "A candidate's name within a study: letters, digits and `_-`.",
    20,
    "_-",
    "a name of up to 20 bytes: a letter or digit, then letters, digits and _-"
);

name!(
    FactType,
    "The name of a type of fact: letters, digits and `._-`.",
    64,
    "._-",
    "a name of up to 64 bytes: a letter or digit, then letters, digits and ._-"
);

impl GoalId {
    /// The git branch that accepted work from the daemon's worktrees reaches.
    pub fn branch(&self) -> String {
        format!("loopx/{self}")
    }
}

impl From<&AgentId> for Key {
    fn from(agent: &AgentId) -> Self {
        Self(agent.0.clone())
    }
}

/// A card's number within its goal, written `t1`, `t2` and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CardId(pub u32);

impl FromStr for CardId {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        text.strip_prefix('t').and_then(|n| n.parse().ok()).map(Self).ok_or(Expected("a card id such as t3"))
    }
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

string_form!(CardId, "description": "A card's id within its goal.", "pattern": "^t[0-9]+$");

/// An existing card, or one that the same call creates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CardRef {
    Id(CardId),
    /// `#1` is the first of the call's `todos` or the receipt's `successors`.
    Position(u32),
}

impl CardRef {
    pub fn id(self) -> Option<CardId> {
        match self {
            Self::Id(id) => Some(id),
            Self::Position(_) => None,
        }
    }
}

impl From<CardId> for CardRef {
    fn from(id: CardId) -> Self {
        Self::Id(id)
    }
}

impl FromStr for CardRef {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        match text.strip_prefix('#') {
            Some(position) => position.parse().ok().map(Self::Position),
            None => text.parse().ok().map(Self::Id),
        }
        .ok_or(Expected("a card id such as t3, or a position in the same list such as #2"))
    }
}

impl fmt::Display for CardRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Position(position) => write!(f, "#{position}"),
        }
    }
}

string_form!(
    CardRef,
    "description": "A card's id, or `#N` for the Nth todo that the same call creates.",
    "pattern": "^[t#][0-9]+$"
);

/// A turn's id: its goal and the revision that started it. Revisions never restart, so neither do ids.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TurnId {
    pub goal: GoalId,
    pub revision: u64,
}

impl FromStr for TurnId {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        text.split_once('@')
            .and_then(|(goal, revision)| Some(Self { goal: goal.parse().ok()?, revision: revision.parse().ok()? }))
            .ok_or(Expected("a turn id as `claim` returned it, such as ship@42"))
    }
}

impl fmt::Display for TurnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.goal, self.revision)
    }
}

string_form!(TurnId, "description": "A turn's id. It is never reused, and is the fence against late writers.");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_values_are_refused_or_read_back_as_they_are_written() {
        fn check<T: FromStr + fmt::Display + fmt::Debug + PartialEq>(seeds: &[&str], also: fn(&str) -> bool) {
            loopx_fuzz::fuzz(3_000, |fuzzer| {
                if let Ok(value) = fuzzer.text(seeds).parse::<T>() {
                    assert!(also(&value.to_string()), "{value}");
                    assert_eq!(value.to_string().parse().ok(), Some(value));
                }
            });
        }
        let is_word = |text: &str| {
            !text.starts_with(['-', '.']) && text.chars().all(|c| c.is_alphanumeric() || "._-:/@+".contains(c))
        };
        check::<GoalId>(&["ship", "v2.1_x-y", "目标"], is_word);
        check::<Key>(&["gpu", "direction:action:colour", "me@host/a+b"], is_word);
        check::<CardId>(&["t1", "t4294967295"], is_word);
        check::<CardRef>(&["t1", "#2"], |text| text.starts_with(['t', '#']));
        check::<TurnId>(&["ship@42"], is_word);
        check::<crate::Dur>(&["200ms", "1h 30m", "1.5 hours", "5200w", "01:30:00.5", "2d ago", "0"], is_word);
        check::<crate::Zone>(&["UTC", "America/Sao_Paulo", "Etc/GMT+3"], is_word);
        check::<crate::TimeOfDay>(&["09:00", "24:00", "7:5"], |text| text.len() == 5);
        check::<crate::Repository>(&["github.com/o/r.js"], |text| !text.starts_with('-') && !text.contains("/../"));
        check::<crate::IssueUrl>(
            &["https://www.GitHub.com/o/r.js/issues/7?x=1#c", "git.example/o/r/issues/12/"],
            is_word,
        );
        check::<crate::Time>(
            &[
                "2027-03-01T09:00:00Z",
                "1969-12-31 23:59:59.9995-03:00",
                "9999-12-30T22:00:00.99Z",
                "-009999-01-03T00:00Z",
            ],
            |text| text.ends_with('Z'),
        );
    }
}
