//! The computer-use contract. A host's own browser tool does the clicking, and these three records are the boundary.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::*;

/// The capability that a usable runtime profile gives its agent.
pub const COMPUTER_USE: &str = "computer_use";

const LINE: &str = r"^[^\x00-\x1f\x7f]*$";
const ORIGIN: &str = r"^https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?$";
const URL: &str = r"^https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?([/?#][!-~]*)?$";
const REQUEST_ID: &str = r"^[^@/ ]+@[0-9]+/t[0-9]+$";
const HANDLE: &str = r"^[a-z][a-z0-9_-]*:[A-Za-z0-9._/@+-]+$";

#[apply(words!)]
pub enum RecordKind {
    RuntimeProfile,
    ActionRequest,
    ActionReceipt,
}

impl RecordKind {
    pub const ALL: [Self; 3] = [Self::RuntimeProfile, Self::ActionRequest, Self::ActionReceipt];

    /// The stand-alone JSON Schema that is published, and with which the daemon validates.
    pub fn schema(self) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let generator = settings.into_generator();
        match self {
            Self::RuntimeProfile => generator.into_root_schema_for::<RuntimeProfile>(),
            Self::ActionRequest => generator.into_root_schema_for::<ActionRequest>(),
            Self::ActionReceipt => generator.into_root_schema_for::<ActionReceipt>(),
        }
        .into()
    }
}

#[apply(words!)]
pub enum RuntimeAbility {
    Navigate,
    Read,
    Type,
    Click,
    DetectModal,
}

/// What a host's browser tool can do. That is readiness, not permission.
#[apply(params!)]
pub struct RuntimeProfile {
    /// The tool's name.
    #[schemars(length(min = 1, max = 64), pattern(LINE))]
    pub provider: String,
    pub ready: bool,
    /// Why not.
    #[schemars(length(min = 1, max = 200), pattern(LINE))]
    pub reason: Option<String>,
    #[schemars(extend("uniqueItems" = true))]
    pub abilities: Vec<RuntimeAbility>,
}

#[apply(words!)]
pub enum WorkStep {
    Draft,
    Publish,
    ReadBack,
}

/// The one thing that a request asks for.
#[apply(params!)]
pub struct WorkUnit {
    pub step: WorkStep,
    /// The page with the form.
    #[schemars(length(max = 500), pattern(URL))]
    pub url: String,
    /// Exactly what is to be typed, or looked for.
    #[schemars(length(min = 1, max = limits::EFFECT))]
    pub text: Option<String>,
    /// For a draft without a text: what to write.
    #[schemars(length(min = 1, max = limits::EFFECT))]
    pub brief: Option<String>,
}

#[apply(params!)]
pub struct WriteScope {
    /// Where text may be typed and submitted. Empty if nowhere.
    #[serde_with(skip_apply)]
    #[schemars(length(max = 8), inner(length(max = 300), pattern(ORIGIN)))]
    pub origins: Vec<String>,
    /// How often a form may be submitted.
    #[schemars(range(max = 1))]
    pub submits: u8,
}

/// Where the host stops. It also stops at any dialog that it does not know, and leaves the page as it is.
#[apply(words!)]
pub enum StopCondition {
    BeforeSubmit,
    AfterReadBack,
}

/// All that a host may do in one turn.
#[apply(params!)]
pub struct ActionRequest {
    /// The turn and its todo.
    #[schemars(length(max = 128), pattern(REQUEST_ID))]
    pub request_id: String,
    pub work: WorkUnit,
    pub effect_class: EffectClass,
    pub write_scope: WriteScope,
    /// Absent for a draft, and under a standing approval.
    pub gate_binding: Option<GateBinding>,
    pub stop_condition: StopCondition,
    /// The effect's, so it is the same in each turn on one todo.
    pub idempotency_key: Key,
}

#[apply(words!)]
pub enum StopReason {
    Completed,
    StoppedAtGate,
    BlockedByUnknownModal,
    Failed,
}

#[apply(words!)]
pub enum ActionVerb {
    Navigate,
    Read,
    Type,
    Click,
    Submit,
    AnswerUnknownModal,
}

/// Something that the host tried, whether or not it worked.
#[apply(params!)]
pub struct Attempt {
    pub action: ActionVerb,
    /// Of the page, such as `https://blog.example.com`.
    #[schemars(length(max = 300), pattern(ORIGIN))]
    pub origin: String,
}

/// Whether the site shows the request's text as published.
#[apply(params!)]
pub struct PageReadBack {
    pub found: bool,
    /// Where it is, or where the host looked.
    #[schemars(length(max = 500), pattern(URL))]
    pub url: String,
}

/// What the host saw, in few words.
#[apply(params!)]
#[derive(Default)]
pub struct Sighting {
    #[schemars(length(min = 1, max = 300), pattern(LINE))]
    pub summary: Option<String>,
    /// The text that the host typed into the form. A draft from a brief needs it.
    #[schemars(length(min = 1, max = limits::EFFECT))]
    pub draft: Option<String>,
    /// What the unknown dialog says.
    #[schemars(length(min = 1, max = 200), pattern(LINE))]
    pub dialog: Option<String>,
    pub read_back: Option<PageReadBack>,
}

/// What a host tried and saw. It is facts only: what follows from them is not the host's to say.
#[apply(params!)]
pub struct ActionReceipt {
    /// As in the request.
    #[schemars(length(max = 128), pattern(REQUEST_ID))]
    pub request_id: String,
    /// As in the request.
    pub idempotency_key: Key,
    /// As in the request.
    pub gate_binding: Option<GateBinding>,
    pub stop_reason: StopReason,
    /// In order.
    #[serde_with(skip_apply)]
    #[schemars(length(max = limits::LIST))]
    pub attempted: Vec<Attempt>,
    pub observed: Sighting,
    /// Names what the host has kept for itself, such as `trace:run-41`.
    #[schemars(length(max = 200), pattern(HANDLE))]
    pub evidence: String,
}
