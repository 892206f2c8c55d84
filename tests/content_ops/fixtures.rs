//! The records in `fixtures/`, whose README gives their fields.

use std::{fs, path::Path};

use serde_json::Value;

/// `kind` is the name of a record, such as `action_receipt`.
pub(crate) fn all(kind: &str) -> Vec<Value> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/content_ops/fixtures/{kind}.json"));
    serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap()
}
