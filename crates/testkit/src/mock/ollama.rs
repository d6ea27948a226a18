//! Ollama's own chat API.

use serde_json::{Value, json};

use super::Answer;
use super::answer::{Said, pieces};

fn line(said: &Said, content: &str) -> Value {
    let message = json!({"role": "assistant", "content": content});
    json!({"model": said.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false})
}

fn calls(said: &Said) -> Value {
    said.calls
        .iter()
        .map(|call| json!({"function": {"name": call.name, "arguments": call.parsed()}}))
        .collect()
}

fn last_line(said: &Said, content: &str) -> Value {
    let mut line = line(said, content);
    line["done"] = true.into();
    line["done_reason"] = said.stop(["stop", "stop", "length"]).into();
    line["prompt_eval_count"] = Answer::INPUT_TOKENS.into();
    line["prompt_eval_cached_count"] = Answer::CACHED_TOKENS.into();
    line["eval_count"] = Answer::OUTPUT_TOKENS.into();
    line
}

fn with(mut line: Value, field: &str, value: Value) -> Value {
    line["message"][field] = value;
    line
}

pub(super) fn whole(said: &Said) -> Value {
    with(last_line(said, &said.text), "tool_calls", calls(said))
}

pub(super) fn lines(said: &Said) -> Vec<Value> {
    let thinking =
        said.reasoning.iter().map(|reasoning| with(line(said, ""), "thinking", json!(reasoning.text)));
    let text = pieces(&said.text).into_iter().map(|piece| line(said, &piece));
    let calls = (!said.calls.is_empty()).then(|| with(line(said, ""), "tool_calls", calls(said)));
    thinking.chain(text).chain(calls).chain([last_line(said, "")]).collect()
}
