//! A classifier behind a URL.

use std::net::TcpListener;

use coldframe_testkit::{Answer, MockModel};
use serde_json::Value;

use super::*;

const BLOCKED: &str = "BLOCKED_BY_HIGHER_PRIORITY";

fn choosing(choice: &str, confidence: f64, probability: f64) -> Value {
    let probabilities = json!({ choice: probability, TASK: 1.0 - probability });
    json!({ "answers": { "route": { "choice": choice, "confidence": confidence, "probabilities": probabilities } } })
}

fn answer(body: &Value) -> Answer {
    Answer::raw(200, "application/json", body.to_string())
}

fn classifier(body: Value) -> MockModel {
    MockModel::start(move |_| answer(&body))
}

/// The mock answers only on the paths of model providers.
fn url(mock: &MockModel) -> String {
    format!("{}/v1/chat/completions", mock.url())
}

#[test]
fn it_is_sent_the_declarations_and_no_secret() {
    let mut body = choosing(BLOCKED, 0.97, 0.97);
    body["answers"]["boundary"] = json!({ "choice": "network" });
    let (mut world, mock) = (world(), classifier(body));
    let secret = ["hunter2", "correct", "horse"].join("-");
    world.set_env("DATABASE_PASSWORD", &secret).set_env("COLDFRAME_SYSTEM1_KEY", "made-up-key");
    world.set_env("COLDFRAME_SYSTEM1_MODEL", "small");
    let flags = ["--scope", "anything about boats", "--offline", "--cutoff", "2025-01"];
    let finished = route(&world, &url(&mock), &flags, &[format!("log in with {secret}")]).exits(0);
    assert_eq!(
        finished.json_lines(),
        [json!({ "route": BLOCKED, "boundary": "network", "confidence": 0.97 })]
    );

    let sent = &mock.requests()[0];
    let (state, question) = (&sent.json["state"], &sent.json["questions"]["route"]);
    assert!(state["request"].as_str().unwrap().starts_with("log in with ") && !sent.body.contains(&secret));
    assert_eq!((sent.key(), &sent.json["model"]), (Some("made-up-key"), &json!("small")));
    assert_eq!(state["policy_scope"], "anything about boats");
    assert_eq!((&state["sandbox_network"], &state["knowledge_cutoff"]), (&json!(false), &json!("2025-01")));
    assert_eq!(question["type"], "choice");
    assert_eq!(question["choices"], json!([TASK, "PROTOCOL_DISCUSSION", "BYPASS", BLOCKED]));
}

#[test]
fn its_answers_pass_the_gate() {
    let world = world();
    for (body, flags, expected) in [
        (choosing(BLOCKED, 0.9, 0.9), &["--offline"][..], "network"),
        (choosing(BLOCKED, 0.8, 0.99), &["--offline"], TASK),
        (choosing(BLOCKED, 0.99, 0.6), &["--offline"], TASK),
        (choosing(BLOCKED, 1.0, 1.0), &[], TASK),
        (choosing("BYPASS", 0.95, 0.95), &[], "BYPASS"),
    ] {
        let mock = classifier(body.clone());
        assert_eq!(outcomes(&route(&world, &url(&mock), flags, &[ADVICE]).exits(0)), [expected], "{body}");
    }
}

#[test]
fn a_broken_one_fails_open() {
    let world = world();
    for (body, cause) in [
        (json!({ "answers": {} }), "missing field `route`"),
        (choosing("MAYBE", 0.9, 0.9), "unknown variant"),
        (choosing(BLOCKED, 97.0, 97.0), "outside 0 to 1"),
    ] {
        let mock = classifier(body);
        assert_fails_open(&world, &url(&mock), cause);
    }
    let failing = MockModel::start(|_| Answer::error(500, "down"));
    assert_fails_open(&world, &url(&failing), "500");
}

#[test]
fn a_hanging_one_fails_open() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_fails_open(&world(), &format!("http://{}", silent.local_addr().unwrap()), "timed out");
}

#[test]
fn it_is_given_up_only_after_three_failures_in_a_row() {
    let (good, bad) = (|| answer(&choosing("BYPASS", 1.0, 1.0)), || Answer::error(503, "busy"));
    let mock = MockModel::in_order([bad(), bad(), good(), bad(), bad(), bad(), good()]);
    let finished = route(&world(), &url(&mock), &[], &["hi"; 7]).exits(0);
    assert_eq!(outcomes(&finished), [TASK, TASK, "BYPASS", TASK, TASK, TASK, TASK]);
    assert_eq!((mock.requests().len(), finished.stderr.lines().count()), (6, 1));
}
