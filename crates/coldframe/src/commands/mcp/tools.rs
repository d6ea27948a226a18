//! The tools on offer, and what a call to each comes to.

use coldframe_floor::policy::Policy;
use coldframe_floor::refusal::{Token, quote};
use coldframe_protocol::call::{ToolCall, ToolSpec};
use coldframe_protocol::prompts;
use coldframe_protocol::reframe::reframe;
use coldframe_protocol::tools::{Class, Definition, Kit, Type};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};

static OWN_TOOLS: &[Definition] = &[
    Definition::new(
        Class::Look,
        "check",
        "Find code that should have been left out, such as a handler that only rethrows. since: a git revision, to \
         see only what is new. forbid: more rules to apply.",
        &[Type::Texts.optional("paths"), Type::Text.optional("since"), Type::Rules.optional("forbid")],
    ),
    Definition::new(
        Class::Look,
        "explain",
        "Say what a refusal's token means and what to do next.",
        &[Type::Text.optional("token")],
    ),
];

pub enum Handling {
    /// It needed no jail.
    Answered(CallToolResult),
    InTask(ToolCall),
}

pub fn instructions(policy: &Policy) -> String {
    let lifecycle =
        "Your first call opens a task, and finish or give_up ends it. Report finish's outcome as it stands.";
    let guidance = policy.guidance.iter().map(|text| reframe(text, policy.trunk.as_deref()).text);
    [prompts::EXECUTE.into(), lifecycle.into()].into_iter().chain(guidance).collect::<Vec<_>>().join("\n")
}

pub fn all() -> Vec<Tool> {
    let rules: Vec<String> = coldframe_omission::RULES.iter().map(|&rule| rule.into()).collect();
    let tool = |definition: &Definition| {
        let ToolSpec { name, description, parameters } = definition.spec(&rules);
        Tool::new(name, description, rmcp::model::object(parameters))
            .annotate(ToolAnnotations::new().read_only(definition.class == Class::Look))
    };
    offered().map(tool).collect()
}

fn offered() -> impl Iterator<Item = &'static Definition> {
    // The client's agent has its own way to ask the user.
    Kit::Unreviewed.tools().filter(|tool| tool.name != "ask").chain(OWN_TOOLS)
}

/// A mistake in the arguments is a result that the model can read; an unknown tool is the client's fault.
pub fn handling(name: &str, mut arguments: JsonObject, policy: &Policy) -> Result<Handling, ErrorData> {
    if !offered().any(|tool| tool.name == name) {
        return Err(ErrorData::invalid_params(format!("coldframe has no tool named {name:?}"), None));
    }
    arguments.retain(|_, value| !value.is_null());
    let arguments = Value::Object(arguments);
    let handling = match name {
        "explain" => explain(&arguments).map(|text| Handling::Answered(result(text, false))),
        "check" => check_command(arguments, policy)
            .and_then(|command| in_task("shell", &json!({"command": command}))),
        _ => in_task(name, &arguments),
    };
    Ok(handling.unwrap_or_else(|mistake| Handling::Answered(result(mistake, true))))
}

pub fn result(text: String, failed: bool) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    if failed { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

fn in_task(name: &str, arguments: &Value) -> Result<Handling, String> {
    let call = ToolCall { id: String::new(), name: name.into(), arguments: arguments.to_string() };
    Kit::Unreviewed.parse(&call).map(|_| Handling::InTask(call))
}

fn explain(arguments: &Value) -> Result<String, String> {
    let named = arguments["token"]
        .as_str()
        .map(str::parse::<Token>)
        .transpose()
        .map_err(|error| error.to_string())?;
    let entry = |token: &Token| format!("{token}: {}\nnext: {}", token.meaning(), token.next());
    Ok(named
        .as_ref()
        .map_or(Token::ALL, std::slice::from_ref)
        .iter()
        .map(entry)
        .collect::<Vec<_>>()
        .join("\n\n"))
}

/// `check` quotes the files that it reads, so it runs in the jail like any other command.
fn check_command(arguments: Value, policy: &Policy) -> Result<String, String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Check {
        paths: Vec<String>,
        since: Option<String>,
        forbid: Vec<String>,
    }
    let check = Check::deserialize(arguments).map_err(|error| format!("`check` did not run: {error}."))?;
    let rules = policy.forbid.iter().chain(&check.forbid).map(|rule| format!("--forbid={rule}"));
    let rule_files = policy.rule_files.iter().map(|file| format!("--rule-file={}", file.display()));
    let since = check.since.iter().map(|revision| format!("--since={revision}"));
    let words = rules.chain(rule_files).chain(since).chain(["--".into()]).chain(check.paths.iter().cloned());
    Ok(words.fold("coldframe check".into(), |command, word| format!("{command} {}", quote(&word))))
}
