//! One attempt: a streamed reply, read to its end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use coldframe_protocol::call::{FailureKind, Reply, Request, ToolCall, Turn, Usage};
use futures_util::StreamExt;
use genai::chat::{self, ChatStreamEvent, StopReason, StreamEnd};
use serde_json::Value;

use super::Target;
use super::fault::{Fault, Remedy};
use super::reasoning::{Part, Reasoning, join_detail};
use super::request::{self, Extras};
use crate::{Progress, Provider};

/// Several times what the longest real reply takes on the wordiest wire.
const STREAM_LIMIT: usize = 128 << 20;

/// What genai reads past in the raw stream.
#[derive(Default)]
struct Overlooked {
    bytes: usize,
    reasoning_details: Vec<Value>,
    fault: Option<Fault>,
}

impl Overlooked {
    fn note(&mut self, frame: &str) {
        self.bytes += frame.len();
        if !["\"reasoning_details\"", "\"error\"", "\"blockReason\""].iter().any(|key| frame.contains(key)) {
            return;
        }
        let frame: Value = serde_json::from_str(frame).unwrap_or_default();
        let details = frame["choices"][0]["delta"]["reasoning_details"].as_array().into_iter().flatten();
        details.for_each(|fragment| join_detail(&mut self.reasoning_details, fragment));
        if let Some(reason) = frame["promptFeedback"]["blockReason"].as_str() {
            self.fault = Some(Fault::withheld(reason));
        } else if let Some(error) =
            [&frame["error"], &frame["response"]["error"]].iter().find(|it| !it.is_null())
        {
            self.fault = Some(Fault::in_stream(error));
        }
    }
}

pub(super) async fn receive(
    client: &genai::Client,
    target: &Target,
    request: &Request,
    extras: Extras,
    stall: Duration,
    progress: &mut dyn FnMut(Progress),
) -> Result<Reply, Fault> {
    let overlooked = Arc::new(Mutex::new(Overlooked::default()));
    let tap = Arc::clone(&overlooked);
    let options = request::options(target, request, extras)
        .with_stream_header_timeout(stall)
        .with_stream_read_timeout(stall)
        .with_raw_frame_fn(move |_, frame| tap.lock().expect("one thread").note(frame.data));
    let chat = request::chat(target, request, extras);
    let mut stream = client.exec_chat_stream(request::service(target), chat, Some(&options)).await?.stream;
    let end = loop {
        match stream.next().await {
            Some(Ok(ChatStreamEvent::Chunk(chunk))) => progress(Progress::Text(chunk.content)),
            Some(Ok(ChatStreamEvent::End(end))) => break Ok(end),
            Some(Ok(_)) => {}
            Some(Err(error)) => break Err(error.into()),
            None => break Err(Fault::cut()),
        }
        if overlooked.lock().expect("one thread").bytes > STREAM_LIMIT {
            let cause = format!("the reply passed {} MiB with no end", STREAM_LIMIT >> 20);
            break Err(Fault::new(FailureKind::Rejected, Remedy::None, cause));
        }
        // A stream that is always ready must still let cancellation be seen.
        tokio::task::consume_budget().await;
    };
    let overlooked = std::mem::take(&mut *overlooked.lock().expect("one thread"));
    match overlooked.fault {
        Some(fault) => Err(fault),
        None => assemble(end?, overlooked.reasoning_details, target, request),
    }
}

fn assemble(end: StreamEnd, details: Vec<Value>, target: &Target, request: &Request) -> Result<Reply, Fault> {
    let truncated = is_truncated(end.captured_stop_reason.as_ref(), target.provider)?;
    let content = end.captured_content.unwrap_or_default();
    let mut reasoning: Vec<_> = content.parts().iter().filter_map(Part::of).collect();
    reasoning.extend(details.into_iter().map(Part::Block));
    if reasoning.is_empty() && target.provider == Provider::OpenAi {
        // Servers that stream reasoning in the open, such as DeepSeek's, want it back unsigned.
        reasoning.extend(end.captured_reasoning_content.map(Part::Text));
    }
    let text = content.texts().concat();
    let calls = tool_calls(content.into_tool_calls(), request, truncated);
    let reasoning = if calls.is_empty() { None } else { Reasoning::store(reasoning, target) };
    Ok(Reply {
        turn: Turn { text, calls, reasoning },
        truncated,
        usage: usage(end.captured_usage.unwrap_or_default()),
    })
}

fn is_truncated(stop: Option<&StopReason>, provider: Provider) -> Result<bool, Fault> {
    match stop {
        // On these wires genai reports an end wherever the stream stops, and only the reason marks a real one.
        None if matches!(provider, Provider::OpenAiResponses | Provider::Gemini | Provider::Ollama) => {
            Err(Fault::cut())
        }
        Some(StopReason::ContentFilter(reason)) => Err(Fault::withheld(reason)),
        Some(StopReason::Other(reason))
            if ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "error"].contains(&reason.as_str()) =>
        {
            let cause = format!("the provider dropped the reply ({reason})");
            Err(Fault::new(FailureKind::Unavailable, Remedy::Retry, cause))
        }
        stop => Ok(matches!(stop, Some(StopReason::MaxTokens(_)))),
    }
}

fn tool_calls(received: Vec<chat::ToolCall>, request: &Request, truncated: bool) -> Vec<ToolCall> {
    let mut calls: Vec<ToolCall> = Vec::new();
    for call in received {
        // Some servers give no id, or the same one twice; genai then makes up one that repeats in every turn.
        let made_up = call.call_id.is_empty() || call.call_id.starts_with("call#");
        let id = if made_up || calls.iter().any(|earlier| earlier.id == call.call_id) {
            format!("call_{}_{}", request.index, calls.len())
        } else {
            call.call_id
        };
        let arguments = match call.fn_arguments {
            // genai leaves as a string what it could not parse.
            Value::String(written) if truncated || !written.is_empty() => written,
            Value::String(_) | Value::Null => "{}".to_owned(),
            parsed => parsed.to_string(),
        };
        calls.push(ToolCall { id, name: call.fn_name, arguments });
    }
    calls
}

fn usage(usage: chat::Usage) -> Usage {
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(0);
    // A Gemini reply that was all reasoning has no other output count.
    let reasoning = usage.completion_tokens_details.and_then(|details| details.reasoning_tokens);
    Usage {
        input: count(usage.prompt_tokens),
        cached: count(usage.prompt_tokens_details.and_then(|details| details.cached_tokens)),
        output: count(usage.completion_tokens.or(reasoning)),
    }
}
