//! The files that are generated from the code. A stale one fails here; `LOOPX_BLESS=1 cargo test --test generated`
//! writes them anew.

mod reference;
mod schema;
mod typescript;

use std::{env, fs, path::Path};

fn assert_current(path: &str, contents: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("LOOPX_BLESS").is_some() {
        fs::write(&file, contents).unwrap();
    }
    let current = fs::read_to_string(&file).is_ok_and(|found| found == contents);
    assert!(current, "{path} is stale. Run: LOOPX_BLESS=1 cargo test --test generated");
}

#[test]
fn the_openrpc_document_is_current() {
    assert_current("proto/schema/openrpc.json", &format!("{:#}\n", schema::openrpc()));
}

#[test]
fn the_json_schema_is_current() {
    assert_current("proto/schema/loopx.schema.json", &format!("{:#}\n", schema::json_schema()));
}

#[test]
fn the_schemas_of_the_computer_use_contract_are_current() {
    for kind in loopx_proto::RecordKind::ALL {
        assert_current(&format!("proto/schema/{kind}.schema.json"), &format!("{:#}\n", kind.schema()));
    }
}

#[test]
fn the_typescript_types_are_current() {
    assert_current("proto/schema/loopx.d.ts", &typescript::declarations());
}

#[test]
fn the_method_reference_is_current() {
    assert_current("docs/methods.md", &reference::methods());
}

#[test]
fn the_command_line_reference_is_current() {
    assert_current("docs/cli.md", &reference::command_line());
}
