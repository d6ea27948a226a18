//! A request in genai's terms, in a form that every provider accepts.

use coldframe_protocol::call::{Effort, Message, Request, ToolCall, Turn};
use genai::chat::{
    self, CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatRole, ContentPart, MessageContent,
    ReasoningEffort, Tool, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Target;
use super::reasoning::Reasoning;
use crate::Provider;

/// The parts of a request that some models and servers reject, and that a call can do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Extras {
    effort: bool,
    caching: bool,
    past_reasoning: bool,
}

impl Extras {
    pub(super) const ALL: Self = Self { effort: true, caching: true, past_reasoning: true };
    const NONE: Self = Self { effort: false, caching: false, past_reasoning: false };

    /// Drops the part that the server's complaint names, else all of them, and says what went.
    pub(super) fn without(self, complaint: &str) -> Option<(Self, &'static str)> {
        let complaint = complaint.to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        if self.past_reasoning && names(&["signature", "reasoning_content", "could not be verified"]) {
            Some((Self { past_reasoning: false, ..self }, "earlier reasoning"))
        } else if self.caching && names(&["cache"]) {
            Some((Self { caching: false, ..self }, "prompt caching"))
        } else if self.effort && names(&["reasoning", "think", "effort", "encrypted"]) {
            Some((Self { effort: false, ..self }, "reasoning settings"))
        } else {
            (self != Self::NONE).then_some((Self::NONE, "reasoning and caching settings"))
        }
    }
}

pub(super) fn service(target: &Target) -> ServiceTarget {
    ServiceTarget {
        endpoint: Endpoint::from_owned(target.endpoint.to_string()),
        // genai insists on a key, and a server that needs none ignores it.
        auth: AuthData::from_single(target.key.as_deref().unwrap_or("none")),
        model: ModelIden::new(target.provider.adapter(), target.name.as_str()),
    }
}

pub(super) fn options(target: &Target, request: &Request, extras: Extras) -> ChatOptions {
    let mut options = ChatOptions::default()
        .with_capture_content(true)
        .with_capture_tool_calls(true)
        .with_capture_usage(true);
    if extras.effort {
        let effort = match request.operation.effort() {
            Effort::Low => ReasoningEffort::Low,
            Effort::Medium => ReasoningEffort::Medium,
            Effort::High => ReasoningEffort::High,
        };
        if target.provider == Provider::OpenAiResponses {
            // Replaces genai's object, which also asks for summaries: only verified organisations may have those.
            options = options.with_extra_body(json!({"reasoning": {"effort": effort.as_keyword()}}));
        }
        options = options.with_reasoning_effort(effort);
    }
    if let (Provider::Ollama, Some(key)) = (target.provider, &target.key) {
        // genai sends Ollama no key by itself.
        options = options.with_extra_headers(("Authorization".to_owned(), format!("Bearer {key}")));
    }
    // On these two, capturing reasoning is itself a setting in the request.
    let capture_is_sent = matches!(target.provider, Provider::OpenAiResponses | Provider::Gemini);
    options = options.with_capture_reasoning_content(extras.effort || !capture_is_sent);
    match target.provider {
        _ if !extras.caching => options,
        Provider::OpenAi | Provider::OpenAiResponses => options.with_prompt_cache_key(cache_key(request)),
        Provider::OpenRouter if target.name.starts_with("anthropic/") => {
            options.with_extra_body(json!({"cache_control": {"type": "ephemeral"}}))
        }
        _ => options,
    }
}

/// The same for every request of one conversation, so that all reach the machine that has its prefix.
fn cache_key(request: &Request) -> String {
    hex::encode(&Sha256::digest(json!([request.system, request.messages.first()]).to_string())[..8])
}

pub(super) fn chat(target: &Target, request: &Request, extras: Extras) -> ChatRequest {
    let mut messages: Vec<ChatMessage> = Vec::new();
    for message in &request.messages {
        match message {
            Message::User { text } => messages.push(ChatMessage::user(text)),
            Message::Assistant(turn) => messages.push(assistant(target, turn, extras)),
            Message::Tool { call_id, name, text } => {
                let result = ToolResponse::new(call_id, text).with_fn_name(name);
                // Anthropic wants one turn's results in one message, and Ollama holds only one in each.
                let together = |last: &&mut ChatMessage| last.role == ChatRole::Tool;
                match messages.last_mut().filter(together).filter(|_| target.provider != Provider::Ollama) {
                    Some(last) => last.content.push(result),
                    None => messages.push(result.into()),
                }
            }
        }
    }
    // Writing to this cache costs extra, so only conversations that can go on with tool results are marked.
    if target.provider == Provider::Anthropic && extras.caching && !request.tools.is_empty() {
        let last = messages.pop().map(|last| last.with_options(CacheControl::Ephemeral));
        messages.extend(last);
    }
    let tools = request.tools.iter().map(|tool| {
        Tool::new(tool.name.as_str()).with_description(&tool.description).with_schema(tool.parameters.clone())
    });
    let mut chat = ChatRequest::new(messages);
    chat.system = (!request.system.is_empty()).then(|| request.system.clone());
    // Left unsaid, the Responses API would hold arguments to a grammar.
    let unclamped = |tool: Tool| {
        if target.provider == Provider::OpenAiResponses { tool.with_strict(false) } else { tool }
    };
    chat.tools = (!request.tools.is_empty()).then(|| tools.map(unclamped).collect());
    chat
}

fn assistant(target: &Target, turn: &Turn, extras: Extras) -> ChatMessage {
    let reasoning = turn.reasoning.as_ref().filter(|_| extras.past_reasoning);
    let mut parts = reasoning.map(|stored| Reasoning::restore(stored, target)).unwrap_or_default();
    // Gemini signs a turn's first call.
    let mut signature =
        parts.iter().rev().find_map(|part| Some(vec![part.as_thought_signature()?.to_owned()]));
    // Providers reject blank text, and a turn with nothing in it.
    if !turn.text.trim().is_empty() {
        parts.push(ContentPart::from_text(&turn.text));
    } else if turn.calls.is_empty() {
        parts.push(ContentPart::from_text("(no reply)"));
    }
    parts.extend(turn.calls.iter().map(|call| {
        ContentPart::ToolCall(chat::ToolCall {
            call_id: call.id.clone(),
            fn_name: call.name.clone(),
            fn_arguments: arguments(call),
            thought_signatures: signature.take(),
        })
    }));
    ChatMessage::assistant(MessageContent::from_parts(parts))
}

/// History must hold an object, or every later request fails. Anything else is quoted inside one.
fn arguments(call: &ToolCall) -> Value {
    let object = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
    object.unwrap_or_else(|| json!({"invalid_arguments": call.arguments}))
}
