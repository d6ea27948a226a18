//! Reasoning that a provider wants back with the tool results, as it is kept in a turn.

use genai::chat::ContentPart;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Target;

#[derive(Serialize, Deserialize)]
pub(super) struct Reasoning {
    /// A signature means nothing to another model, and a task can be resumed with one.
    model: String,
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Text(String),
    Signature(String),
    /// A block in the provider's own shape.
    Block(Value),
}

impl Part {
    pub(super) fn of(part: &ContentPart) -> Option<Self> {
        match part {
            ContentPart::ReasoningContent(text) => Some(Self::Text(text.clone())),
            ContentPart::ThoughtSignature(signature) => Some(Self::Signature(signature.clone())),
            ContentPart::Custom(custom) => Some(Self::Block(custom.data.clone())),
            _ => None,
        }
    }
}

impl Reasoning {
    pub(super) fn store(parts: Vec<Part>, target: &Target) -> Option<Value> {
        (!parts.is_empty()).then(|| serde_json::json!(Self { model: target.spec(), parts }))
    }

    pub(super) fn restore(stored: &Value, target: &Target) -> Vec<ContentPart> {
        let own = Self::deserialize(stored).ok().filter(|reasoning| reasoning.model == target.spec());
        let restore = |part| match part {
            Part::Text(text) => ContentPart::ReasoningContent(text),
            Part::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Part::Block(block) => ContentPart::from_custom(block, None),
        };
        own.into_iter().flat_map(|reasoning| reasoning.parts).map(restore).collect()
    }
}

/// Adds one of OpenRouter's streamed `reasoning_details`. Its signature covers the text of all the fragments.
pub(super) fn join_detail(details: &mut Vec<Value>, fragment: &Value) {
    let continues = |last: &&mut Value| {
        last["type"] == fragment["type"] && last["index"] == fragment["index"] && last["data"].is_null()
    };
    let Some(Value::Object(last)) = details.last_mut().filter(continues) else {
        return details.push(fragment.clone());
    };
    for (name, value) in fragment.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match (name.as_str(), last.get_mut(name), value) {
            ("text" | "summary" | "signature", Some(Value::String(whole)), Value::String(more)) => {
                whole.push_str(more);
            }
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}
