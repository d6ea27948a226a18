//! Redacting the strings inside any serialisable value.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Redactor;

pub(super) fn redact<T: Serialize + DeserializeOwned>(redactor: &Redactor, value: T) -> T {
    let original = serde_json::to_value(&value).expect("a value that is redacted has a JSON form");
    let mut changes: Vec<(&str, String)> = Vec::new();
    visit(&original, &mut |text| {
        if let Some(redacted) = redactor.changed_text(text) {
            changes.push((text, redacted));
        }
    });
    if changes.is_empty() {
        return value;
    }
    let rebuild = |changes: &[(&str, String)]| T::deserialize(replaced(&original, changes));
    rebuild(&changes).unwrap_or_else(|_| {
        // Some known value is also a field's or a variant's name.
        changes.retain(|change| rebuild(std::slice::from_ref(change)).is_ok());
        rebuild(&changes).expect("a value that is redacted can be read back from its JSON form")
    })
}

fn visit<'a>(value: &'a Value, on_string: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => on_string(text),
        Value::Array(items) => items.iter().for_each(|item| visit(item, on_string)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            on_string(key);
            visit(field, on_string);
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn replaced(value: &Value, changes: &[(&str, String)]) -> Value {
    let string = |text: &str| {
        changes.iter().find(|(old, _)| *old == text).map_or(text, |(_, new)| new.as_str()).to_owned()
    };
    match value {
        Value::String(text) => string(text).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, changes)).collect(),
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(key, field)| (string(key), replaced(field, changes))).collect())
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}
