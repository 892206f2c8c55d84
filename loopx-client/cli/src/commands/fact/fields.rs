//! A record's fields as they are typed on a command line. The type's schema says which are text.

use anyhow::{Context as _, ensure};
use clap::Args;
use loopx_proto::{FactType, Fields};
use serde_json::Value;

use crate::commands::values::assignment;

#[derive(Args)]
#[group(required = true)]
pub(super) struct FieldArgs {
    /// The field `text`, or a failure's `cause`
    text: Option<String>,
    /// A field, read as JSON if the schema says that it is not text. Repeat a name for the items of a list
    #[arg(short, long = "field", value_name = "NAME=VALUE", value_parser = assignment)]
    fields: Vec<(String, String)>,
    /// Fields as a JSON object
    #[arg(long, value_name = "OBJECT")]
    json: Option<String>,
}

/// What cannot be read as its type stays text, which the daemon then refuses by its path.
fn value(text: String, schema: &Value) -> Value {
    let json = serde_json::from_str::<Value>(&text).ok();
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let takes_text = types.iter().any(|kind| kind == "string" || kind.is_null());
    let is_listed = |json: &Value| schema["enum"].as_array().is_some_and(|all| all.contains(json));
    json.filter(|json| !takes_text || is_listed(json)).unwrap_or(text.into())
}

pub(super) fn typed(given: FieldArgs, kind: &FactType, schema: &Value) -> anyhow::Result<Fields> {
    let json = given.json.map(|json| serde_json::from_str(&json)).transpose().context("--json: expected an object")?;
    let mut fields: Fields = json.unwrap_or_default();
    let main = given.text.map(|text| (if kind.as_str() == "failure" { "cause" } else { "text" }.to_owned(), text));
    for (name, text) in main.into_iter().chain(given.fields) {
        let property = &schema["properties"][&name];
        if property["type"] != "array" {
            ensure!(
                fields.insert(name.clone(), value(text, property)).is_none(),
                "{name} is given twice, and is not a list"
            );
            continue;
        }
        let items = match serde_json::from_str::<Vec<Value>>(&text) {
            Ok(items) => items,
            Err(_) if text.is_empty() => Vec::new(),
            Err(_) => vec![value(text, &property["items"])],
        };
        let list = fields.entry(name.clone()).or_insert(Value::Array(Vec::new())).as_array_mut();
        list.with_context(|| format!("{name} is given twice"))?.extend(items);
    }
    Ok(fields)
}
