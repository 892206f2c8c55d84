//! Refusals: a JSON-RPC error with `data: {code, hint}`.

#[apply(words!)]
pub enum ErrorCode {
    InvalidParams,
    NotFound,
    OwnerRequired,
    IdempotencyConflict,
    RevisionConflict,
    TurnExpired,
    DependencyCycle,
    LimitExceeded,
    SecretDetected,
    Overloaded,
    StoreUnavailable,
    AlreadyExists,
    /// The goal or card is no longer open.
    AlreadyClosed,
}

impl ErrorCode {
    /// The `code` of the JSON-RPC error object.
    pub fn number(self) -> i32 {
        match self {
            Self::InvalidParams => -32602,
            Self::NotFound => -32001,
            Self::OwnerRequired => -32002,
            Self::IdempotencyConflict => -32003,
            Self::RevisionConflict => -32004,
            Self::TurnExpired => -32005,
            Self::DependencyCycle => -32006,
            Self::LimitExceeded => -32007,
            Self::SecretDetected => -32008,
            Self::Overloaded => -32009,
            Self::StoreUnavailable => -32010,
            Self::AlreadyExists => -32011,
            Self::AlreadyClosed => -32012,
        }
    }

    fn default_hint(self) -> &'static str {
        match self {
            Self::InvalidParams => "Correct the value and send it again.",
            Self::NotFound => "Check the name with `loopx status`.",
            Self::OwnerRequired => "Ask the owner with a gate: `loopx gate add`.",
            Self::IdempotencyConflict => "Use a new key for a new request.",
            Self::RevisionConflict => "Read it again, then decide again.",
            Self::TurnExpired => "Stop work on this turn and claim a new one.",
            Self::DependencyCycle => "Remove one of the dependencies.",
            Self::LimitExceeded => "Send less, or keep the bulk in a file and refer to it.",
            Self::SecretDetected => "Remove the credential and send it again.",
            Self::Overloaded => "Wait a moment and retry with the same idempotency key.",
            Self::StoreUnavailable => "Check the disk or the database, then retry with the same idempotency key.",
            Self::AlreadyExists => "Choose another name.",
            Self::AlreadyClosed => "Add a new todo instead.",
        }
    }
}

/// Why a call changed nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
    pub hint: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: code.default_hint().to_owned() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidParams, message)
    }

    /// `action` completes the sentence "only the owner may".
    pub fn owner_only(action: impl std::fmt::Display) -> Self {
        Self::new(ErrorCode::OwnerRequired, format!("only the owner may {action}"))
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }
}

/// The `data` of a refusal's error object.
#[apply(wire!)]
pub struct ErrorData {
    pub code: ErrorCode,
    /// What to do about it.
    pub hint: String,
}
