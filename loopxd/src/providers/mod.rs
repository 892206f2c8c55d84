//! Calling a provider. Those that are built in answer the same calls as an outside command does.

pub(crate) mod github;
mod jobs;
pub(crate) mod local;

use local::Local;
use loopx_packs::{issue_fix, study};
use loopx_proto::{Dur, JobCall, Key, ProviderCall, decode};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    process::{self, Failed, Spec},
    store::to_json,
};

/// An error completes the sentence "the provider …".
type Result<T> = std::result::Result<T, Failed>;

/// Where a provider's commands run.
pub(crate) struct Site<'a> {
    /// In the project directory and the goal's environment. One that is built in has no argv.
    pub(crate) spec: Spec,
    /// For each command.
    pub(crate) limit: Dur,
    pub(crate) stop: &'a CancellationToken,
}

pub(crate) enum Provider<'a> {
    Command(Site<'a>),
    Github(Site<'a>),
    Local(Local),
}

impl<'a> Provider<'a> {
    pub(crate) fn named(name: &Key, site: Site<'a>, local: impl FnOnce(Spec) -> Local) -> Result<Self> {
        match name.as_str() {
            _ if !site.spec.argv.is_empty() => Ok(Self::Command(site)),
            issue_fix::PROVIDER => Ok(Self::Github(site)),
            study::LOCAL => Ok(Self::Local(local(site.spec))),
            _ => Err("is not built into this version".into()),
        }
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, call: &ProviderCall) -> Result<T> {
        typed(match (self.about_jobs(call).await?, self) {
            (Some(answer), _) => answer,
            (None, Self::Command(site)) => site.send(call, !matches!(call, ProviderCall::Perform { .. })).await?,
            (None, Self::Github(site)) => github::call(call, site).await?,
            (None, Self::Local(local)) => local.answer(call).await?,
        })
    }

    pub(crate) async fn ask_of_job<T: DeserializeOwned>(&self, call: JobCall) -> Result<T> {
        typed(match self {
            Self::Command(site) => {
                site.send(&call, matches!(call, JobCall::Poll { .. } | JobCall::Result { .. })).await?
            }
            Self::Github(_) => return Err("runs no jobs".into()),
            Self::Local(local) => local.call(call).await?,
        })
    }
}

impl Site<'_> {
    /// Runs an outside command. What it prints is ignored unless the call `has_answer`.
    async fn send(&self, call: &impl Serialize, has_answer: bool) -> Result<Value> {
        let spec = Spec { input: to_json(call) + "\n", ..self.spec.clone() };
        let printed = process::output(&spec, self.limit, self.stop.cancelled()).await?;
        let printed = printed.trim_start_matches('\u{feff}').trim();
        if !has_answer || printed.is_empty() {
            return Ok(Value::Null);
        }
        parse(printed).map_err(|error| format!("printed something other than JSON: {error}").into())
    }
}

fn typed<T: DeserializeOwned>(answer: Value) -> Result<T> {
    decode(answer).map_err(|refusal| format!("gave an answer of the wrong form: {refusal}").into())
}

/// JSON, in which what Python, C and the shell print for a number that is not finite is read as null.
fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let words = ["-infinity", "infinity", "-inf", "inf", "-nan", "nan"];
    // With their other spelling, each quote that is left begins or ends a string.
    let plain = text.replace(r"\\", r"\u005c").replace(r#"\""#, r"\u0022");
    let mended = plain.split('"').enumerate().map(|(index, part)| match index % 2 {
        0 => words.iter().fold(part.to_lowercase(), |part, word| part.replace(word, "null")),
        _ => part.to_owned(),
    });
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mended.collect::<Vec<_>>().join("\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_is_not_finite_is_null_whatever_fuzzed_text_is_beside_it() {
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            let note = serde_json::json!(fuzzer.text(&["Loss is NaN", r#"the "Infinity" run"#]));
            let word = fuzzer.pick(&["NaN", "-Infinity", "inf", "-nan"]);
            let read = parse::<serde_json::Value>(&format!(r#"{{"note": {note}, "Loss": {word}}}"#));
            assert_eq!(read.unwrap(), serde_json::json!({"note": note, "Loss": null}));
        });
    }
}
