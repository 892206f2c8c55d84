//! TypeScript declarations, from the JSON Schema.

use serde_json::Value;

use crate::schema::{Contract, contract, fields};

pub(crate) fn declarations() -> String {
    let Contract { methods, types } = contract("/definitions");
    let mut out = "// Generated from the loopx-proto crate. Do not edit.\n\nexport interface Methods {\n".to_owned();
    for method in methods {
        let result = expression(&method.result, "");
        out += &format!(
            "  /** {} */\n  {}: {{ params: {}; result: {result} }};\n",
            method.summary, method.name, method.params
        );
    }
    out += "}\n";
    for (name, schema) in &types {
        out += &format!("\n{}export type {name} = {};\n", comment(schema, ""), expression(schema, ""));
    }
    out
}

fn comment(schema: &Value, indent: &str) -> String {
    let text = schema["description"].as_str().map(|text| text.replace('\n', " ").replace("*/", "*\\/"));
    text.map(|text| format!("{indent}/** {text} */\n")).unwrap_or_default()
}

pub(crate) fn expression(schema: &Value, indent: &str) -> String {
    let each = |key: &str| schema[key].as_array().into_iter().flatten();
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.rsplit('/').next().unwrap().to_owned();
    }
    let literals: Vec<_> = each("enum").chain(schema.get("const")).map(Value::to_string).collect();
    if !literals.is_empty() {
        return literals.join(" | ");
    }
    let own = each("type").chain(schema.get("type")).filter_map(Value::as_str).map(|name| match name {
        "integer" => "number".to_owned(),
        "array" => format!("Array<{}>", expression(&schema["items"], indent)),
        "object" => object(schema, indent),
        plain => plain.to_owned(),
    });
    let variants = each("oneOf").chain(each("anyOf")).map(|variant| expression(variant, indent));
    let unions = [own.collect::<Vec<_>>().join(" | "), variants.collect::<Vec<_>>().join(" | ")];
    let parts = unions.into_iter().chain(each("allOf").map(|part| expression(part, indent)));
    match parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().as_slice() {
        [] => "unknown".to_owned(),
        [only] => only.clone(),
        all => format!("({})", all.join(") & (")),
    }
}

fn object(schema: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let lines = fields(schema).into_iter().map(|(name, field, required)| {
        format!(
            "{}{inner}{name}{}: {};\n",
            comment(field, &inner),
            if required { "" } else { "?" },
            expression(field, &inner)
        )
    });
    match (lines.collect::<String>(), &schema["additionalProperties"]) {
        (_, values @ Value::Object(_)) => format!("Record<string, {}>", expression(values, indent)),
        (lines, Value::Bool(true)) if lines.is_empty() => "Record<string, unknown>".to_owned(),
        (lines, _) if lines.is_empty() => "Record<string, never>".to_owned(),
        (lines, _) => format!("{{\n{lines}{indent}}}"),
    }
}
