//! Compiling a JSON Schema, for the packs and the kernel.

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

/// It fetches nothing, and its patterns run on an engine that never backtracks.
// jsonschema's compiler is generic, so each crate that called it would add a copy of nearly a megabyte.
#[inline(never)]
pub fn compile_schema(schema: &Value, check_formats: bool) -> Result<Validator, ValidationError<'static>> {
    let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
    options.should_validate_formats(check_formats).build(schema)
}
