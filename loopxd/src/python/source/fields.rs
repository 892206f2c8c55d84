//! An object whose fields are taken out one by one, so that those that nobody took can be listed.

use std::str::FromStr;

use serde_json::{Map, Value};

/// An error names the field, and never repeats its value.
pub(super) type Parsed<T> = Result<T, String>;

/// A number, a flag or a list may be written as a string, and in Markdown each is.
#[derive(Default, serde::Deserialize)]
pub(super) struct Fields(pub(super) Map<String, Value>);

impl Fields {
    pub(super) fn of(name: &str, value: Value) -> Parsed<Self> {
        if let Value::Object(fields) = value { Ok(Self(fields)) } else { Err(format!("{name}: expected an object")) }
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name).filter(|value| !is_blank(value))
    }

    pub(super) fn text(&mut self, name: &str) -> Parsed<Option<String>> {
        self.take(name).map(|value| text(name, value)).transpose()
    }

    pub(super) fn required(&mut self, name: &str) -> Parsed<String> {
        self.text(name)?.ok_or_else(|| format!("{name} is missing"))
    }

    pub(super) fn word(&mut self, name: &str) -> Parsed<Option<String>> {
        Ok(self.text(name)?.map(|word| word.to_lowercase()))
    }

    pub(super) fn parse<T: FromStr<Err: std::fmt::Display>>(&mut self, name: &str) -> Parsed<Option<T>> {
        self.text(name)?.map(|text| text.parse().map_err(|error| format!("{name}: {error}"))).transpose()
    }

    pub(super) fn number(&mut self, name: &str) -> Parsed<Option<f64>> {
        let number = |text: String| text.parse().ok().filter(|number: &f64| number.is_finite());
        self.text(name)?.map(|text| number(text).ok_or_else(|| format!("{name}: expected a number"))).transpose()
    }

    /// Fractions are dropped, and less than 0 is 0.
    pub(super) fn count(&mut self, name: &str) -> Parsed<Option<u64>> {
        Ok(self.number(name)?.map(|number| number as u64))
    }

    pub(super) fn flag(&mut self, name: &str) -> Parsed<bool> {
        match self.word(name)?.as_deref() {
            Some("true" | "1" | "yes" | "y") => Ok(true),
            Some("false" | "0" | "no" | "n") | None => Ok(false),
            Some(_) => Err(format!("{name}: expected true or false")),
        }
    }

    pub(super) fn list(&mut self, name: &str) -> Vec<Value> {
        let items = match self.take(name) {
            Some(Value::Array(items)) => items,
            Some(Value::String(items)) => items.split([',', ';', '|']).map(Value::from).collect(),
            one => one.into_iter().collect(),
        };
        items.into_iter().filter(|item| !is_blank(item)).collect()
    }

    pub(super) fn texts(&mut self, name: &str) -> Parsed<Vec<String>> {
        self.list(name).into_iter().map(|item| text(name, item)).collect()
    }

    pub(super) fn object(&mut self, name: &str) -> Parsed<Self> {
        self.take(name).map_or_else(|| Ok(Self::default()), |value| Self::of(name, value))
    }

    pub(super) fn objects(&mut self, name: &str) -> Parsed<Vec<Self>> {
        self.list(name).into_iter().map(|item| Self::of(name, item)).collect()
    }

    /// The names of the fields that are left and say something.
    pub(super) fn rest(self, bookkeeping: &[&str]) -> Vec<String> {
        let says = |name: &str, value: &Value| !is_blank(value) && *value != false && !bookkeeping.contains(&name);
        let mut names: Vec<_> = self.0.into_iter().filter(|(name, it)| says(name, it)).map(|(name, _)| name).collect();
        names.sort_unstable();
        names
    }
}

pub(super) fn text(name: &str, value: Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(format!("{name}: expected a string")),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
