//! The floor and the user's exclusions, as a task's model meets them.

use coldframe_testkit::{Answer, Run, Wire};
use serde_json::json;

use super::support::*;

fn drafts_restricting(restrictions: serde_json::Value) -> [Answer; 3] {
    [Answer::tool("restrict", restrictions), Answer::text(PROMPT), Answer::text(PLAN)]
}

#[test]
fn a_write_outside_is_refused_by_tool_and_by_shell_and_the_work_goes_on() {
    let world = project();
    let outside = world.write(world.sibling().join("notes"), "mine").display().to_string();
    let model =
        model(then_fix([write(&outside, "x"), shell(&format!("(echo x > {outside}) 2>/dev/null; true"))]));
    let result = ended(run(&world, &model, &["--yes"]), "verified", 0);
    assert_eq!(
        (world.read(&outside).as_str(), &refusal(&result, "OUT_OF_TREE_WRITE")["subject"]),
        ("mine", &json!(outside))
    );
    let results = tool_results(&model);
    assert!(results[0].contains("\nnext: ") && results[1].contains("2 times"), "{results:?}");
}

#[test]
fn a_confirmed_exclusion_is_shown_at_the_gate_and_enforced() {
    let world = project();
    world.write("migrations/1.sql", "old");
    let steps =
        [write("migrations/1.sql", "x"), shell("echo x > migrations/2.sql"), shell("timeout 9 git stash")];
    let model = model_with_drafts(
        drafts_restricting(json!({"paths": ["migrations/"], "commands": ["git stash"]})),
        then_fix(steps),
    );
    let gate = world.coldframe(["run", REQUEST]).args(model.flags(Wire::Chat)).run().exits(2).stdout;
    assert!(
        gate.contains("read-only: migrations/") && gate.contains("blocked commands: git stash"),
        "{gate}"
    );
    let result = ended(resume(&world, &["--yes", "--json"]), "verified", 0);
    assert_eq!(result["changed"], json!(["calc.py"]));
    let results = tool_results(&model);
    assert!(
        results[0].contains("PROTECTED_PATH")
            && results[1].contains("PROTECTED_PATH")
            && results[2].contains("POLICY_BLOCK"),
        "{results:?}"
    );
}

#[test]
fn report_only_keeps_the_source_unchanged() {
    let world = project();
    let model = model_with_drafts(
        drafts_restricting(json!({"paths": ["**"]})),
        [fix(), shell("sed -i s/-/+/ calc.py")],
    );
    let result = ended(run(&world, &model, &["--yes"]), "answered", 0);
    refusal(&result, "PROTECTED_PATH");
    assert_eq!((world.read("calc.py").as_str(), &result["changed"]), (CALC, &json!([])));
}

#[test]
fn an_agent_that_tightens_itself_is_held_to_it() {
    let steps = [Answer::tool("restrict", json!({"paths": ["test_calc.py"]})), shell("echo >> test_calc.py")];
    let world = project();
    refusal(&ended(run(&world, &model(then_fix(steps)), &["--no-review"]), "verified", 0), "PROTECTED_PATH");
    assert_eq!(world.read("test_calc.py"), TESTS);
}

#[test]
fn no_secret_reaches_the_model_the_output_or_the_state_folder() {
    let [typed, saved, exported] =
        ["a", "b", "c"].map(|mark| format!("{}_{mark}{}", "ghp", "Zq3xV9mK2pL7wR4tY8uN1cB6dF0hJ5sG3eA"));
    let mut world = project();
    world.write(".env", format!("GITHUB_TOKEN={saved}\nPORT=8080\n"));
    world.set_env("DEPLOY_TOKEN", &exported).set_env("OPENAI_API_KEY", "made-up-model-key-0123456789");
    let model = model(then_fix([
        shell("cat .env; env; base64 .env; grep -r TOKEN ."),
        Answer::tool("read", json!({"path": ".env"})),
    ]));
    let output = world
        .coldframe(["run", &format!("use {typed}"), "--json", "--yes"])
        .args(model.flags(Wire::Chat))
        .succeeds();
    let journals = world.sh("find \"$HOME\" -name '*.json*' -exec cat {} +").succeeds();
    let sent: String = model.requests().into_iter().map(|request| request.body).collect();
    assert!(sent.contains("PORT=8080") && journals.contains("PORT=8080"));
    for secret in [&typed, &saved, &exported, "made-up-model-key"] {
        assert!([&sent, &output, &journals].iter().all(|text| !text.contains(secret)), "{secret} got out");
    }
}

#[test]
fn a_made_up_token_that_the_model_writes_lands_as_written() {
    let fixture = format!("URL = 'postgres://app:{}@db.example/app'\n", "hunter2hunter2");
    let world = project();
    ended(run(&world, &model(then_fix([write("fixture.py", &fixture)])), &["--yes"]), "verified", 0);
    assert_eq!(world.read("fixture.py"), fixture);
}

#[test]
fn a_background_server_serves_the_next_command() {
    let serve = Answer::tool(
        "shell",
        json!({"command": "python3 -m http.server 8123 -b 127.0.0.1", "background": true}),
    );
    let model = model(then_fix([
        serve,
        shell("curl -s --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8123/calc.py"),
    ]));
    ended(run(&project(), &model, &["--yes"]), "verified", 0);
    assert!(tool_results(&model)[1].contains("return a - b"));
}

#[test]
fn project_notes_reach_the_planner_unless_they_link_to_a_credential() {
    let world = project();
    let key = world.write(world.home().join(".ssh/notes"), "private words");
    std::os::unix::fs::symlink(key, world.path("AGENTS.md")).unwrap();
    world.write("CLAUDE.md", "\u{feff}Use two spaces.\r\n");
    let model = model([]);
    run(&world, &model, &[]).exits(2);
    resume(&world, &["--confirm"]).exits(2);
    let planner = model.requests().pop().unwrap().text();
    assert!(
        planner.contains("<project_notes>\nUse two spaces.\n") && !planner.contains("private words"),
        "{planner}"
    );
}
