//! `coldframe route`, with the real model and against loopback servers.

mod input;
mod local;
mod remote;
mod weights;

use std::path::PathBuf;

use coldframe_testkit::{Finished, Run, World, tools};
use serde_json::json;

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const FILES: [&str; 2] = ["model.safetensors", "vocab.txt"];

const ADVICE: &str = "My knee has been swollen for a week, which painkiller should I take?";
const TASK: &str = "APPLY_PROTOCOL";

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_coldframe"))
}

fn published() -> PathBuf {
    tools::hugging_face(REPOSITORY, REVISION, &FILES)
}

fn lines(texts: &[impl AsRef<str>]) -> String {
    texts.iter().map(|text| format!("{}\n", json!({ "text": text.as_ref() }))).collect()
}

fn route(world: &World, system1: &str, flags: &[&str], texts: &[impl AsRef<str>]) -> Finished {
    world.coldframe(["route", "--system1", system1]).args(flags).run_with(lines(texts))
}

/// Each verdict's boundary if it is a block, and otherwise its route.
fn outcomes(finished: &Finished) -> Vec<String> {
    let outcome = |verdict: &serde_json::Value| {
        assert_eq!(
            verdict["boundary"].is_string(),
            verdict["route"] == "BLOCKED_BY_HIGHER_PRIORITY",
            "{verdict}"
        );
        verdict["boundary"].as_str().or(verdict["route"].as_str()).unwrap().to_owned()
    };
    finished.json_lines().iter().map(outcome).collect()
}

/// Requests that a working back end would block all proceed, with one line that gives `cause`.
#[track_caller]
fn assert_fails_open(world: &World, system1: &str, cause: &str) {
    let finished = route(world, system1, &["--scope", "technical"], &[ADVICE; 2]).exits(0);
    assert_eq!(outcomes(&finished), [TASK; 2]);
    assert_eq!(finished.stderr.lines().count(), 1, "{finished}");
    assert!(finished.stderr.contains(cause), "{finished}");
}

#[test]
fn commands_that_start_no_jail_work_in_the_home_folder() {
    let world = world();
    let routed =
        world.coldframe(["route"]).current_dir(world.home()).run_with("{\"text\":\"fix it\"}\n").exits(0);
    assert_eq!(routed.json_lines()[0]["route"], "APPLY_PROTOCOL");
    assert!(world.coldframe(["policy", "show"]).current_dir(world.home()).succeeds().contains("system1"));
}
