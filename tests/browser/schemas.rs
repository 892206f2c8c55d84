//! The published schemas of the computer-use contract, in a validator that shares no code with the daemon's.

use std::fs;

use serde_json::{Value, json};

use crate::{
    content_ops::{content_ops, fixtures},
    support::Sandbox,
};

/// Prints whether each fixture's record is valid.
const VALIDATE: &str = "
import json, sys, jsonschema
schema, fixtures = (json.load(open(path, encoding='utf-8')) for path in sys.argv[1:])
jsonschema.Draft202012Validator.check_schema(schema)
print(json.dumps([jsonschema.Draft202012Validator(schema).is_valid(it['record']) for it in fixtures]))
";

#[test]
fn pythons_jsonschema_agrees_with_the_binary_on_each_fixture() {
    let mut sandbox = Sandbox::under(&std::env::temp_dir());
    sandbox.start(&[]);
    for kind in ["runtime_profile", "action_request", "action_receipt"] {
        let (all, schema) =
            (fixtures::all(kind), format!("{}/proto/schema/{kind}.schema.json", env!("CARGO_MANIFEST_DIR")));
        assert_eq!(
            content_ops(&sandbox, &["schema", kind], None),
            fs::read_to_string(&schema).unwrap().parse::<Value>().unwrap()
        );
        fs::write(sandbox.path("fixtures"), json!(all).to_string()).unwrap();
        let ran = sandbox.command("/usr/bin/python3").args(["-c", VALIDATE, &schema, "../fixtures"]).output().unwrap();
        assert!(ran.status.success(), "it needs python3-jsonschema: {}", String::from_utf8_lossy(&ran.stderr));
        let verdicts: Vec<bool> = serde_json::from_slice(&ran.stdout).unwrap();
        assert_eq!(verdicts.len(), all.len());

        for (fixture, is_valid) in all.iter().zip(verdicts) {
            let answer = content_ops(&sandbox, &["check", kind], Some(&fixture["record"]));
            assert_eq!(is_valid, fixture["by"] != "schema", "{}", fixture["about"]);
            // The binary also judges texts by their look, which no schema says.
            assert_eq!(
                answer["error"].is_null(),
                is_valid && fixture["by"] != "text",
                "{}: {answer}",
                fixture["about"]
            );
        }
    }
}
