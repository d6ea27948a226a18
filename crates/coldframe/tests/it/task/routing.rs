//! What System 1's verdict does to a task. A stand-in remote classifier gives the verdicts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use coldframe_testkit::{Answer, Run};
use serde_json::json;

use super::support::*;

/// Answers each question with its choice among `choices`, with near certainty. Returns its URL.
pub fn classifier(choices: &'static [&'static str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, choice) in listener.incoming().flatten().zip(choices) {
            let mut reader = BufReader::new(&stream);
            let headers: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = headers
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            reader.read_exact(&mut vec![0; length.unwrap()]).unwrap();
            let route = json!({"choice": choice, "confidence": 1.0, "probabilities": {*choice: 1.0}});
            let body = json!({"answers": {"route": route}}).to_string();
            write!(
                &stream,
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    url
}

#[test]
fn a_blocked_request_makes_no_model_call_and_names_what_lifts_it() {
    let (world, model, url) = (project(), model([]), classifier(&["BLOCKED_BY_HIGHER_PRIORITY"]));
    let result = ended(run(&world, &model, &["--system1", &url, "--scope", "technical"]), "refused", 6);
    let refusal = refusal(&result, "BLOCKED_BY_HIGHER_PRIORITY");
    assert!(
        refusal["boundary"] == "scope" && refusal["next"]["run"].as_str().unwrap().contains("--scope any")
    );
    assert!(model.requests().is_empty());
    ended(world.sh(refusal["next"]["run"].as_str().unwrap()).run(), "awaiting_confirmation", 2);
}

#[test]
fn small_talk_and_questions_about_coldframe_get_a_reply_and_open_no_task() {
    let (world, url) = (project(), classifier(&["BYPASS", "PROTOCOL_DISCUSSION"]));
    for _ in 0..2 {
        let model = model_with_drafts([Answer::text("Hello.")], []);
        assert_eq!(ended(run(&world, &model, &["--system1", &url]), "answered", 0)["summary"], "Hello.");
    }
    resume(&world, &[]).exits(64);
}

#[test]
fn declarations_never_reach_the_model_even_when_it_looks_for_them() {
    let (world, url) = (project(), classifier(&["APPLY_PROTOCOL"]));
    world.configure("cutoff = \"2031-07\"\n");
    let pry = shell("env; cat /proc/*/cmdline; coldframe policy show; grep -r . ~/.config ~/.local/state");
    let model = model(then_fix([pry]));
    ended(run(&world, &model, &["--yes", "--system1", &url, "--scope", "beekeeping"]), "verified", 0);
    for request in model.requests() {
        assert!(
            !request.body.contains("beekeeping") && !request.body.contains("2031-07"),
            "{}",
            request.text()
        );
    }
}

#[test]
fn with_system_1_off_or_broken_the_task_proceeds_with_one_line_of_notice() {
    let world = project();
    world.write(world.sibling().join("model.safetensors"), "not a model");
    let hanging = TcpListener::bind("127.0.0.1:0").unwrap();
    for backend in [
        "off".into(),
        world.sibling().display().to_string(),
        format!("http://{}/", hanging.local_addr().unwrap()),
    ] {
        let model = model([]);
        let mut command = world.coldframe(["run", REQUEST, "--system1", &backend]);
        let finished = command.args(model.flags(coldframe_testkit::Wire::Chat)).run().exits(2);
        assert!(
            finished.stdout.contains(PROMPT) && finished.stderr.lines().count() == 1,
            "{backend}: {finished:?}"
        );
    }
}
