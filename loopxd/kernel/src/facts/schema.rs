//! A type of record: a JSON Schema, with a merge policy on each property.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
};

use jsonschema::{ValidationError, Validator};
use loopx_packs::compile_schema;
use loopx_proto::{FactType, Fields, MergePolicy, Refusal, decode, limits};
use serde_json::Value;

use super::FactState;
use crate::{Result, text::shorten, validate};

pub(super) const FAILURE: &str = "failure";
pub(super) const RULE: &str = "rule";
pub(super) const PREFERENCE: &str = "preference";
pub(super) const RATING: &str = "rating";

pub(super) static BUILT_IN: LazyLock<BTreeMap<FactType, Schema>> =
    LazyLock::new(|| serde_json::from_str(include_str!("built-in.json")).expect("the built-in types are JSON"));

const MERGE: &str = "x-merge";
/// What may change when a type is defined again, without changing what it accepts.
const REMARKS: [&str; 4] = ["title", "description", "examples", "$comment"];
/// With each `$ref` written out. Validation runs in the engine, so its cost must have a bound.
const MOST_NODES: usize = 2_000;
/// Those, times the parts of a value.
const MOST_STEPS: usize = 1_000_000;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Schema {
    pub(super) json: Value,
    #[serde(skip)]
    compiled: OnceLock<Result<Arc<Compiled>>>,
}

#[derive(Debug)]
struct Compiled {
    whole: Validator,
    /// Without `required`, which holds only for a new record: a field may have been retracted since.
    partial: Validator,
    parts: usize,
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Schema {
    pub(super) fn new(json: Value) -> Self {
        Self { json, compiled: OnceLock::new() }
    }

    fn compiled(&self) -> Result<&Compiled> {
        let compile = || {
            let build = |schema: &Value| {
                compile_schema(schema, true).map_err(|error| Refusal::invalid(described("schema", &error)))
            };
            let (parts, mut partial) = (self.parts_written_out()?, self.json.clone());
            partial.as_object_mut().map(|keywords| keywords.remove("required"));
            Ok(Arc::new(Compiled { whole: build(&self.json)?, partial: build(&partial)?, parts }))
        };
        self.compiled.get_or_init(compile).as_deref().map_err(Refusal::clone)
    }

    /// Those of these fields that are not `latest`.
    pub(super) fn policies(&self, fields: &Fields) -> BTreeMap<String, MergePolicy> {
        let policy = |name: &String| decode(&self.json["properties"][name][MERGE]).unwrap_or_default();
        fields.keys().map(|name| (name.clone(), policy(name))).filter(|(_, it)| *it != MergePolicy::Latest).collect()
    }

    /// Whether it may be defined, and only adds to `old`.
    pub(super) fn check(&self, old: Option<&Self>) -> Result<()> {
        validate::within("schema", validate::json_size(&self.json), limits::SCHEMA, "bytes")?;
        if !self.json.is_object() || self.json.get("type").is_some_and(|kind| kind != "object") {
            return Err(Refusal::invalid("schema: expected the schema of an object")
                .hint(r#"For instance: {"type": "object", "properties": {"port": {"type": "integer"}}}"#));
        }
        self.compiled()?;
        for (name, property) in self.json["properties"].as_object().into_iter().flatten() {
            let about = |refusal| validate::about(&format!("schema.properties.{}.{MERGE}", shorten(name, 64)), refusal);
            let policy: Option<MergePolicy> = decode(&property[MERGE]).map_err(about)?;
            if policy == Some(MergePolicy::Union) && property["type"] != "array" {
                return Err(about(Refusal::invalid("`union` needs the type `array`")));
            }
        }
        match old.and_then(|old| self.first_change(old)) {
            Some(path) => Err(Refusal::invalid(format!(
                "schema.{}: an agent can only let a type gain optional fields",
                shorten(&path, 200)
            ))
            .hint("Repeat its schema as `loopx fact types` shows it, with the new properties added.")),
            None => Ok(()),
        }
    }

    fn parts_written_out(&self) -> Result<usize> {
        let mut pending = vec![&self.json];
        for parts in 0..MOST_NODES {
            let Some(node) = pending.pop() else { return Ok(parts) };
            pending.extend(node.as_array().into_iter().flatten());
            for (keyword, value) in node.as_object().into_iter().flatten() {
                let rebases = keyword == "$id" && !std::ptr::eq(node, &self.json);
                match value.as_str() {
                    Some(target) if rebases || ["$ref", "$dynamicRef", "$recursiveRef"].contains(&keyword.as_str()) => {
                        let inside = target.strip_prefix('#').and_then(|pointer| self.json.pointer(pointer));
                        pending.push(inside.filter(|_| keyword == "$ref").ok_or_else(|| {
                            Refusal::invalid(format!("schema: a `{keyword}` does not point into this schema")).hint(
                                "Nothing is ever fetched. Put it under `$defs`, and write \"$ref\": \"#/$defs/NAME\".",
                            )
                        })?);
                    }
                    Some(_) => {}
                    None => pending.push(value),
                }
            }
        }
        Err(Refusal::invalid(format!(
            "schema: it refers to itself, or has more than {MOST_NODES} parts when written out"
        )))
    }

    /// The first part of `old` that this one drops or changes, or the first new constraint on the whole.
    fn first_change(&self, old: &Self) -> Option<String> {
        let rules = |schema: &Value| {
            let mut schema = schema.clone();
            schema
                .as_object_mut()
                .iter_mut()
                .for_each(|fields| fields.retain(|name, _| !REMARKS.contains(&name.as_str())));
            schema
        };
        let mut keywords = [&old.json, &self.json].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        keywords.find_map(|keyword| match (keyword.as_str(), &old.json[keyword], &self.json[keyword]) {
            ("properties" | "$defs" | "definitions", old, new) => {
                let changed = old.as_object()?.iter().find(|(name, schema)| rules(schema) != rules(&new[name]));
                changed.map(|(name, _)| format!("{keyword}.{name}"))
            }
            (_, old, new) => (old != new && !REMARKS.contains(&keyword.as_str())).then(|| keyword.clone()),
        })
    }

    /// A schema that lists properties takes no others unless it says so: a mistyped name would split a field in two.
    pub(super) fn check_names(&self, fields: &Fields) -> Result<()> {
        let is_open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"]
            .iter()
            .any(|keyword| self.json.get(keyword).is_some());
        let Some(known) = self.json["properties"].as_object().filter(|_| !is_open) else { return Ok(()) };
        match fields.keys().find(|name| !known.contains_key(*name)) {
            Some(name) => Err(Refusal::invalid(format!("fields.{name}: this type has no such field"))
                .hint(format!("It has {}. `loopx fact define` adds more.", crate::text::list(known.keys())))),
            None => Ok(()),
        }
    }

    /// Checks what a write gives, together with the rest of the record if there is one.
    pub(super) fn validate(&self, old: Option<&FactState>, given: Fields) -> Result<()> {
        let known = old.into_iter().flat_map(FactState::live).map(|(name, field)| (name.clone(), field.value.clone()));
        let (whole, compiled) = (Value::Object(known.chain(given.clone()).collect()), self.compiled()?);
        let is_new = old.is_none();
        validate::within(
            "checking these fields against their schema",
            parts(&whole) * compiled.parts,
            MOST_STEPS,
            "steps",
        )?;
        let refuse = |error: ValidationError<'_>| {
            Refusal::invalid(described("fields", &error)).hint("`loopx fact types` shows the schema.")
        };
        let Err(error) = if is_new { &compiled.whole } else { &compiled.partial }.validate(&whole) else {
            return Ok(());
        };
        // A field that is older than its declaration must not hold up writes to the others.
        match error.instance_path().as_str().split('/').nth(1).map(|name| name.replace("~1", "/").replace("~0", "~")) {
            Some(name) if !given.contains_key(&name) => {
                compiled.partial.validate(&Value::Object(given.into_iter().collect())).map_err(refuse)
            }
            _ => Err(refuse(error)),
        }
    }
}

fn parts(value: &Value) -> usize {
    let items =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    1 + items.map(parts).sum::<usize>()
}

/// With its path, and without the value.
fn described(root: &str, error: &ValidationError<'_>) -> String {
    let path = error.instance_path().as_str().replace('/', ".");
    shorten(&format!("{root}{path}: {}", error.masked_with("the value")), 500)
}
