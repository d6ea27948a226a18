//! The client against loopback servers, scripts and recordings.

mod faults;
mod files;
mod llama;
mod wires;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use coldframe_floor::redact::Redactor;
use coldframe_model::{Model, Patience, Progress, Provider, Remote};
use coldframe_protocol::call::{Failure, Message, Operation, Reply, Request, ToolSpec, Turn};
use coldframe_testkit::MockModel;
use serde_json::json;

const KEY: &str = "made-up-key";

const BRISK: Patience = Patience {
    attempts: 3,
    first_wait: Duration::from_millis(1),
    longest_wait: Duration::from_secs(300),
    stall: Duration::from_secs(120),
};

fn remote(provider: Provider, mock: &MockModel) -> Remote {
    let name = if provider == Provider::OpenRouter { "anthropic/mock" } else { "mock" };
    Remote::new(provider, name, Some(&mock.url()), Some(KEY)).unwrap().with_patience(BRISK)
}

fn request(operation: Operation, text: &str) -> Request {
    let shell = ToolSpec {
        name: "shell".into(),
        description: "Run a command.".into(),
        parameters: json!({"type": "object", "properties": {"command": {"type": "string"}}}),
    };
    let tools = if operation == Operation::Execute { vec![shell] } else { Vec::new() };
    Request {
        operation,
        index: 0,
        system: "Be brief.".into(),
        messages: vec![Message::User { text: text.into() }],
        tools,
    }
}

fn task() -> Request {
    request(Operation::Execute, "List the files.")
}

/// The request that follows `turn`, with a result for each of its calls.
fn after(turn: &Turn) -> Request {
    let mut next = Request { index: 1, ..task() };
    next.messages.push(Message::Assistant(turn.clone()));
    next.messages.extend(turn.calls.iter().zip(1..).map(|(call, number)| Message::Tool {
        call_id: call.id.clone(),
        name: call.name.clone(),
        text: format!("result {number}"),
    }));
    next
}

fn watch(model: &mut dyn Model, request: Request) -> (Result<Reply, Failure>, Vec<Progress>) {
    let mut seen = Vec::new();
    let request = Redactor::default().value(request);
    (model.complete(&request, &mut |progress| seen.push(progress), &AtomicBool::new(false)), seen)
}

fn ask(model: &mut dyn Model, request: Request) -> Result<Reply, Failure> {
    watch(model, request).0
}

/// Runs `test` for each provider, naming it in the output of a failure.
fn each_provider(test: impl Fn(Provider)) {
    for provider in Provider::ALL {
        eprintln!("provider: {}", provider.name());
        test(provider);
    }
}
