//! JSON Schema and OpenRPC, from the table of methods.

use loopx_proto::{
    Access, Change, ErrorData, Method, Notification, ProviderCall, Receipt, VERSION, Visitor, limits, visit_methods,
};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

pub(crate) struct Described {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// The name of its params in `types`.
    pub(crate) params: String,
    pub(crate) result: Value,
    is_write: bool,
}

pub(crate) struct Contract {
    pub(crate) methods: Vec<Described>,
    pub(crate) types: Map<String, Value>,
}

struct Collector(SchemaGenerator, Vec<Described>);

impl Visitor for Collector {
    fn visit<M: Method>(&mut self) {
        self.0.subschema_for::<M>();
        let result = self.0.subschema_for::<M::Result>().into();
        let (params, is_write) = (M::schema_name().into_owned(), M::ACCESS == Access::Write);
        self.1.push(Described { name: M::NAME, summary: M::SUMMARY, params, result, is_write });
    }
}

/// `definitions` is the JSON pointer at which references look for the types.
pub(crate) fn contract(definitions: &'static str) -> Contract {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = definitions.into());
    let mut collector = Collector(settings.into_generator(), Vec::new());
    visit_methods(&mut collector);
    let Collector(mut generator, methods) = collector;
    generator.subschema_for::<(Change, ErrorData, Notification, ProviderCall, Receipt)>();

    let mut types = generator.take_definitions(true);
    for method in methods.iter().filter(|method| method.is_write) {
        types[&method.params]["properties"]["idempotency_key"] = json!({
            "description": "A retry under the same key applies once.",
            "type": ["string", "null"],
            "minLength": 1,
            "maxLength": limits::IDEMPOTENCY_KEY,
        });
    }
    Contract { methods, types }
}

/// An object's fields, each with whether it is required. Required ones come first.
pub(crate) fn fields(object: &Value) -> Vec<(&String, &Value, bool)> {
    let required = |name: &str| object["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
    let properties = object["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<_> = properties.map(|(name, schema)| (name, schema, required(name))).collect();
    fields.sort_by_key(|&(name, _, required)| (!required, name != "goal"));
    fields
}

pub(crate) fn json_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "LoopX",
        "description": "The types of the LoopX wire contract. Refer to one as #/definitions/NAME.",
        "definitions": contract("/definitions").types,
    })
}

pub(crate) fn openrpc() -> Value {
    let Contract { methods, types } = contract("/components/schemas");
    let methods = methods.iter().map(|method| {
        let params = fields(&types[&method.params]).into_iter();
        json!({
            "name": method.name,
            "summary": method.summary,
            "paramStructure": "by-name",
            "params": params.map(|(name, schema, required)| json!({"name": name, "required": required, "schema": schema})).collect::<Vec<_>>(),
            "result": {"name": "result", "schema": method.result},
        })
    });
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "LoopX", "version": VERSION, "license": {"name": "Apache-2.0"}},
        "methods": methods.collect::<Vec<_>>(),
        "components": {"schemas": types},
    })
}
