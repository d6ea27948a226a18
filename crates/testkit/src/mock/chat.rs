//! OpenAI's Chat Completions, with reasoning as compatible servers send it.

use serde_json::{Value, json};

use super::Answer;
use super::answer::{Call, Said, pieces};

const STOPS: [&str; 3] = ["stop", "tool_calls", "length"];

fn envelope(said: &Said, object: &str, choices: Value, usage: Value) -> Value {
    let id = format!("chatcmpl-mock{}", said.serial);
    json!({"id": id, "object": object, "created": 1, "model": said.model, "choices": choices, "usage": usage})
}

fn usage() -> Value {
    json!({
        "prompt_tokens": Answer::INPUT_TOKENS,
        "completion_tokens": Answer::OUTPUT_TOKENS,
        "total_tokens": Answer::INPUT_TOKENS + Answer::OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": Answer::CACHED_TOKENS},
    })
}

fn tool_call(index: usize, call: &Call, arguments: &str) -> Value {
    json!({"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

pub(super) fn whole(said: &Said) -> Value {
    let mut message = json!({"role": "assistant", "content": said.text});
    if !said.calls.is_empty() {
        let calls = said.calls.iter().enumerate();
        message["tool_calls"] = calls.map(|(index, call)| tool_call(index, call, &call.arguments)).collect();
    }
    let choices = json!([{"index": 0, "message": message, "finish_reason": said.stop(STOPS)}]);
    envelope(said, "chat.completion", choices, usage())
}

pub(super) fn chunks(said: &Said) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    if let Some(reasoning) = &said.reasoning {
        let detail = |field: &str, value: &str| json!([{"type": "reasoning.text", "index": 0, field: value}]);
        // OpenRouter's model names hold a slash, and only it signs reasoning on this wire.
        if said.model.contains('/') {
            let signed =
                |piece: &String| json!({"reasoning": piece, "reasoning_details": detail("text", piece)});
            deltas.extend(pieces(&reasoning.text).iter().map(signed));
            deltas.push(json!({"reasoning_details": detail("signature", &reasoning.signature)}));
        } else {
            deltas.extend(pieces(&reasoning.text).iter().map(|piece| json!({"reasoning_content": piece})));
        }
    }
    deltas.extend(pieces(&said.text).iter().map(|piece| json!({"content": piece})));
    for (index, call) in said.calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [tool_call(index, call, "")]}));
        let more = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(&call.arguments).into_iter().map(more));
    }
    let chunk = |choices, usage| envelope(said, "chat.completion.chunk", choices, usage);
    let choice = |delta, stop: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": stop}]), Value::Null)
    };
    let ending = [choice(json!({}), Some(said.stop(STOPS))), chunk(json!([]), usage())];
    deltas.into_iter().map(|delta| choice(delta, None)).chain(ending).collect()
}
