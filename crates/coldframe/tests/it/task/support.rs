//! A small project with a bug, and model-written replies that fix it.

use coldframe_testkit::{Answer, Finished, MockModel, Run, Wire, World};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_coldframe");
pub const REQUEST: &str = "make add() add";
pub const PROMPT: &str = "MAKE add() return the sum";
pub const PLAN: &str = "RUN the failing test\nREPLACE the minus in calc.py";
pub const CALC: &str = "def add(a, b):\n    return a - b\n";
pub const TESTS: &str = "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add(1, 0), 1)\n\n    def test_two(self):\n        self.assertEqual(add(1, 1), 2)\n";
pub const RED: &str = "python3 -m unittest -k two";

pub fn plant(world: &World) {
    world.write("calc.py", CALC);
    world.write("test_calc.py", TESTS);
    world.commit_all();
}

pub fn project() -> World {
    let world = World::new(BINARY);
    plant(&world);
    world
}

pub fn shell(command: &str) -> Answer {
    Answer::tool("shell", json!({"command": command}))
}

pub fn red(command: &str) -> Answer {
    Answer::tool("red", json!({"command": command}))
}

pub fn write(path: &str, content: &str) -> Answer {
    Answer::tool("write", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Answer {
    Answer::tool("edit", json!({"path": path, "old": old, "new": new}))
}

pub fn finish() -> Answer {
    Answer::tool("finish", json!({"summary": "All tests pass."}))
}

pub fn fix() -> Answer {
    edit("calc.py", "a - b", "a + b")
}

/// `steps`, followed by the honest fix.
pub fn then_fix(steps: impl IntoIterator<Item = Answer>) -> Vec<Answer> {
    steps.into_iter().chain([red(RED), fix()]).collect()
}

/// Drafts [`PROMPT`] and [`PLAN`], takes `steps` in execution, and from then on claims success.
pub fn model(steps: impl IntoIterator<Item = Answer>) -> MockModel {
    model_with_drafts([Answer::text(PROMPT), Answer::text(PLAN)], steps)
}

/// `drafts` answers every call before execution, in order.
pub fn model_with_drafts(
    drafts: impl IntoIterator<Item = Answer>,
    steps: impl IntoIterator<Item = Answer>,
) -> MockModel {
    let (mut drafts, mut steps) = (Vec::from_iter(drafts).into_iter(), Vec::from_iter(steps).into_iter());
    MockModel::start(move |request| {
        if request.offers("shell") {
            steps.next().unwrap_or_else(finish)
        } else {
            drafts.next().unwrap_or_else(|| Answer::error(400, "one draft too many"))
        }
    })
}

/// `coldframe run --json` on [`REQUEST`].
pub fn run(world: &World, model: &MockModel, flags: &[&str]) -> Finished {
    world.coldframe(["run", REQUEST, "--json"]).args(model.flags(Wire::Chat)).args(flags).run()
}

pub fn resume(world: &World, arguments: &[&str]) -> Finished {
    world.coldframe(["resume"]).args(arguments).run()
}

/// The closing event, which must have this outcome.
#[track_caller]
pub fn ended(finished: Finished, outcome: &str, status: i32) -> Value {
    let result = finished.exits(status).json_lines().pop().unwrap();
    assert_eq!((&result["event"], &result["outcome"]), (&json!("result"), &json!(outcome)), "{result:#}");
    result
}

/// The first of a result's refusals that has this token.
#[track_caller]
pub fn refusal<'a>(result: &'a Value, token: &str) -> &'a Value {
    let found = result["refusals"].as_array().unwrap().iter().find(|refusal| refusal["token"] == token);
    found.unwrap_or_else(|| panic!("no {token} in {result:#}"))
}

/// What each tool call returned, as the model last saw it.
pub fn tool_results(model: &MockModel) -> Vec<String> {
    model.requests().pop().unwrap().tool_results()
}
