//! Providers that fail, and processes that are stopped.

use std::process::Stdio;

use coldframe_testkit::{Answer, Run, Wire, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::support::*;

#[test]
fn each_provider_fault_gets_a_clear_outcome_and_loses_no_work() {
    let rate_limit = || Answer::error(429, "slow down").header("retry-after", "86400");
    let cases: [(Vec<Answer>, &str); 4] = [
        (vec![Answer::error(401, "bad key")], "OPENAI_API_KEY"),
        (vec![rate_limit()], "429"),
        ((0..3).map(|_| Answer::text("")).collect(), "empty"),
        ((0..3).map(|_| shell("rm calc.py").truncated()).collect(), "cut off"),
    ];
    for (faults, cause) in cases {
        let (world, model) = (project(), model([red(RED), fix()].into_iter().chain(faults)));
        let result = ended(run(&world, &model, &["--yes"]), "error", 4);
        assert!(result["summary"].as_str().unwrap().contains(cause), "{result:#}");
        assert_eq!(result["changed"], json!(["calc.py"]));
        ended(resume(&world, &[]), "verified", 0);
    }
}

#[test]
fn a_cut_stream_and_malformed_arguments_are_recovered_from() {
    let steps = [shell("rm calc.py").cut(), Answer::tool("shell", json!("{\"command\": \"rm calc.py"))];
    let (world, model) = (project(), model(then_fix(steps)));
    ended(run(&world, &model, &["--yes"]), "verified", 0);
    assert!(tool_results(&model)[0].contains("did not run"));
}

#[test]
fn a_stopped_action_is_never_silently_repeated() {
    for (signal, told) in [(Signal::KILL, "outcome is unknown"), (Signal::INT, "stopped part-way")] {
        let (world, model) = (project(), model(then_fix([shell("echo once >> ran.txt; sleep 600")])));
        let mut command = world.coldframe(["run", REQUEST, "--json", "--yes"]);
        let mut child = command.args(model.flags(Wire::Chat)).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the command to start", || world.exists("ran.txt") && world.read("ran.txt") == "once\n");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal == Signal::INT).then_some(130));
        ended(resume(&world, &[]), "verified", 0);
        assert_eq!(world.read("ran.txt"), "once\n");
        assert!(tool_results(&model)[0].contains(told), "{:?}", tool_results(&model));
        world.coldframe(["replay"]).succeeds();
    }
}

#[test]
fn two_tasks_never_write_one_workspace_unawares() {
    let (world, first) = (project(), model([shell("touch started; sleep 600")]));
    let mut command = world.coldframe(["run", REQUEST, "--yes"]);
    let mut child = command.args(first.flags(Wire::Chat)).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the first task to start", || world.exists("started"));
    let second = model(then_fix([]));
    let result = ended(run(&world, &second, &["--yes"]), "error", 4);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(result["summary"].as_str().unwrap().contains("--worktree"), "{result:#}");
    assert_eq!(world.read("calc.py"), CALC);
    ended(resume(&world, &[]), "verified", 0);
}
