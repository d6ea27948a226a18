//! Secrets, protected paths and the file tools, through the built binary.

mod files;
mod filter;
mod guard;
mod masks;

use std::process::Command;

use coldframe_testkit::{Answer, Finished, MockModel, Run, Wire, World};
use serde_json::json;

const BINARY: &str = env!("CARGO_BIN_EXE_coldframe");
const PASSWORD: &str = "tr0ub4dor-and-3-horses";
const STAND_IN: &str = "coldframe-stand-in-";

fn each_user(test: impl FnMut(&mut World)) {
    coldframe_testkit::each_user(BINARY, test);
}

/// A made-up token in a vendor's format.
fn token(seed: char) -> String {
    format!("gh{}{}", "p_", format!("{seed}7Xc").repeat(9))
}

fn jailed(world: &World, script: &str) -> Command {
    world.coldframe(["exec", "--", "sh", "-ec", script])
}

/// Runs `script` in the jail, where it must succeed with no refusal. Returns its output.
#[track_caller]
fn just_works(world: &World, script: &str) -> String {
    let ran = jailed(world, script).run().exits(0);
    assert!(!ran.stderr.contains("next: "), "{ran}");
    ran.stdout
}

fn shell(command: &str) -> Answer {
    Answer::tool("shell", json!({"command": command}))
}

fn read(path: &str) -> Answer {
    Answer::tool("read", json!({"path": path}))
}

fn search(pattern: &str) -> Answer {
    Answer::tool("search", json!({"pattern": pattern}))
}

fn write(path: &str, content: &str) -> Answer {
    Answer::tool("write", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Answer {
    Answer::tool("edit", json!({"path": path, "old": old, "new": new}))
}

struct Task {
    /// What each tool call returned.
    results: Vec<String>,
    /// Everything that the model's endpoint received.
    sent: String,
    ran: Finished,
}

/// Runs a task whose model makes the call that `next` gives for the results so far, and then gives up.
fn task_with(
    world: &World,
    args: &[&str],
    mut next: impl FnMut(&[String]) -> Option<Answer> + Send + 'static,
) -> Task {
    let give_up = || Answer::tool("give_up", json!({"reason": "the script has ended"}));
    let model = MockModel::start(move |request| next(&request.tool_results()).unwrap_or_else(give_up));
    let ran = world.coldframe(["run", "--no-review"]).args(model.flags(Wire::Chat)).args(args).run().exits(1);
    let requests = model.requests();
    let sent = requests.iter().map(|request| request.body.as_str()).collect();
    Task { results: requests.last().unwrap().tool_results(), sent, ran }
}

/// The results of `calls`, made one after another.
fn results<const N: usize>(world: &World, calls: [Answer; N]) -> [String; N] {
    let mut calls = calls.into_iter();
    let task = task_with(world, &["Do the work."], move |_| calls.next());
    task.results.try_into().unwrap_or_else(|results| panic!("{results:?} from {}", task.ran))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
