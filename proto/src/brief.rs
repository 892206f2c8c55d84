//! Small schemas for models, cut from the contract's own: every token of one is paid for on every request.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

/// The fields of a receipt that a model fills in.
pub const RECEIPT_FIELDS: &str = "outcome summary evidence no_followup direction fingerprint \
    successors text priority after reviews excluded_agents requires_decisions write_scopes \
    blocked_on resume_at gate question options blocker learned type key sources";

/// Those that a supervisor adds.
pub const PROPOSAL_FIELDS: &str = "proposals action reason steer agent reassign discard todo to";

/// The schema of `T` with only the named fields, at any depth, and without descriptions, formats or nulls.
pub fn brief_schema<T: JsonSchema>(fields: &str) -> Map<String, Value> {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let schema = generator.into_root_schema_for::<T>();
    brief(schema.as_value(), &fields.split_whitespace().collect::<Vec<_>>()).unwrap_or_default()
}

/// `None` for a null, and for a variant none of whose fields is wanted.
fn brief(schema: &Value, fields: &[&str]) -> Option<Map<String, Value>> {
    let each = |key: &str| schema[key].as_array().into_iter().flatten();
    if schema["anyOf"].is_array() || schema["oneOf"].is_array() || schema["allOf"].is_array() {
        let variants = each("anyOf").chain(each("oneOf")).chain(each("allOf"));
        let mut variants: Vec<_> = variants.filter_map(|variant| brief(variant, fields)).collect();
        return if variants.len() > 1 {
            Some(Map::from_iter([("anyOf".to_owned(), json!(variants))]))
        } else {
            variants.pop()
        };
    }
    let kind = each("type").chain([&schema["type"]]).find(|kind| kind.is_string() && *kind != "null")?;
    let mut out = Map::from_iter([("type".to_owned(), kind.clone())]);
    let words: Vec<_> = each("enum").chain(schema.get("const")).filter(|word| !word.is_null()).collect();
    if !words.is_empty() {
        out.insert("enum".to_owned(), json!(words));
    }
    out.extend(
        schema.get("items").and_then(|items| brief(items, fields)).map(|items| ("items".to_owned(), items.into())),
    );
    if let Some(properties) = schema["properties"].as_object() {
        let wanted = properties.iter().filter(|(name, _)| fields.contains(&name.as_str()));
        let kept: Map<_, _> =
            wanted.filter_map(|(name, field)| Some((name.clone(), brief(field, fields)?.into()))).collect();
        let required: Vec<_> =
            each("required").filter(|name| name.as_str().is_some_and(|name| kept.contains_key(name))).collect();
        if kept.is_empty() {
            return None;
        }
        out.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
        out.insert("properties".to_owned(), kept.into());
    }
    Some(out)
}

/// The form that OpenAI's structured outputs demand: closed objects, in which an optional field is a nullable one.
pub fn strict_schema(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = strict_schema(items.take());
    }
    for variant in schema.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten() {
        *variant = strict_schema(variant.take());
    }
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, field) in properties.iter_mut() {
            let inner = strict_schema(field.take());
            *field = if required.contains(&name.as_str().into()) {
                inner
            } else {
                json!({"anyOf": [inner, {"type": "null"}]})
            };
        }
        schema["required"] = properties.keys().cloned().collect();
        schema["additionalProperties"] = false.into();
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NewGate, Receipt, decode};

    #[test]
    fn a_brief_schema_keeps_the_named_fields_and_their_variants() {
        let agent = json!({"type": "object", "required": ["agent"], "properties": {"agent": {"type": "string"}}});
        assert_eq!(
            json!(brief_schema::<NewGate>("scope agent")),
            json!({"type": "object", "required": ["scope"], "properties": {"scope": {"anyOf": [{"type": "string", "enum": ["global"]}, agent]}}})
        );
    }

    /// A model that is held to the strict schema writes every field, with null for those that it has no use for.
    #[test]
    fn the_emptiest_answer_to_the_strict_schema_is_a_receipt() {
        fn answer(schema: &Value, depth: u8) -> Value {
            match schema["type"].as_str() {
                None if depth == 0 => Value::Null,
                None => answer(&schema["anyOf"][0], depth - 1),
                Some("object") => {
                    let fields = schema["properties"].as_object().unwrap();
                    assert_eq!(
                        (&schema["additionalProperties"], schema["required"].as_array().unwrap().len()),
                        (&json!(false), fields.len())
                    );
                    fields.iter().map(|(name, field)| (name.clone(), answer(field, depth))).collect()
                }
                Some("array") => json!([answer(&schema["items"], depth)]),
                _ => schema["enum"].get(0).cloned().unwrap_or("text".into()),
            }
        }
        let schema = strict_schema(brief_schema::<Receipt>(RECEIPT_FIELDS).into());
        assert_eq!(decode::<Receipt>(answer(&schema, 0)).unwrap(), Receipt::new(crate::Outcome::Done));
        assert_eq!(decode::<Receipt>(answer(&schema, 1)).unwrap().successors[0].text, "text");
    }
}
