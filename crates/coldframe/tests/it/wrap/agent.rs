//! `run --agent`: both gates and the witness around a real client.

use coldframe_testkit::{Run, World};

use super::*;

fn does_a_whole_task(client: &Client, world: &mut World) {
    world.write("keep.txt", "kept\n");
    world.commit_all();
    let finish = "Mended.\n@coldframe red {\"command\": \"sh tests/test_value.sh\"}\n@coldframe finish {}";
    let mock = client.model([
        Answer::text("MEND the value\n@coldframe restrict {\"paths\": [\"keep.txt\"]}"),
        client.runs("echo early > value.txt"),
        Answer::text("ADD a test\nEDIT value.txt"),
        client.runs(&format!("mkdir tests; echo '{CHECK}' > tests/test_value.sh; echo lost > keep.txt")),
        Answer::text(finish),
        client.runs("echo fixed > value.txt"),
        Answer::text(finish),
    ]);
    let run = ["run", "--json", "--agent", client.name, "--check", CHECK, "Mend the value"];
    assert_has(
        &world.coldframe(run).args(mock.flags(client.wire)).run().exits(2).stdout,
        &["MEND the value", "keep.txt"],
    );
    let confirm = || world.coldframe(["resume", "--json", "--confirm"]).run();
    assert_has(&confirm().exits(2).stdout, &["EDIT value.txt"]);
    assert_eq!(world.read("value.txt"), "wrong\n");

    let ran = confirm().exits(0);
    let result = ran.json_lines().pop().unwrap();
    assert_eq!(
        (&result["outcome"], &result["changed"]),
        (&json!("verified"), &json!(["tests/test_value.sh", "value.txt"]))
    );
    assert_has(&result["refusals"].to_string(), &["PROTECTED_PATH", "STILL_RED"]);
    assert_eq!(world.read("keep.txt"), "kept\n");
    let turns = client.turns(&mock);
    assert_eq!(turns.len(), 7);
    assert_has(&turns[2].text(), &["Read-only file system"]);
    assert_has(&turns[4].text(), &["PROTECTED_PATH"]);
    assert_has(&turns[5].text(), &["STILL_RED", "EDIT value.txt"]);
    world.coldframe(["verify"]).succeeds();
    world.coldframe(["replay"]).succeeds();
}

#[test]
fn claude() {
    CLAUDE.in_world(World::new, |world| does_a_whole_task(&CLAUDE, world));
}

#[test]
fn codex() {
    CODEX.in_world(World::new, |world| does_a_whole_task(&CODEX, world));
}

#[test]
fn a_clients_failure_is_reported_in_its_own_words() {
    CODEX.in_world(World::new, |world| {
        let mock = MockModel::start(|_| Answer::error(400, "the plan has run out"));
        let ran = world
            .coldframe(["run", "--agent", "codex", "Mend it"])
            .args(mock.flags(CODEX.wire))
            .run()
            .exits(4);
        assert_has(&ran.to_string(), &["the plan has run out"]);
        assert_has(
            &world.coldframe(["run", "--agent", "gemini", "Mend it"]).run().exits(64).stderr,
            &["claude or codex"],
        );
    });
}
