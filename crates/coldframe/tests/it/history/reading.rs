//! `log`, `show` and `diff`.

use std::process::Stdio;

use super::*;

#[test]
fn a_finished_task_is_listed_shown_and_diffed() {
    let world = project();
    let outside = world.sibling().join("x");
    let id = verified(&world, &format!("echo new > made; echo x > {}", outside.display()), &[]);
    let waiting = ["run", "--model", &model(&world, [PROMPT, PLAN], &[]), "Another\ntask"];
    world.coldframe(waiting).run().exits(2);

    let log = coldframe(&world, "log").exits(0).stdout;
    let [latest, first] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert!(latest.contains("awaiting_confirmation") && latest.ends_with("Another…"), "{log}");
    assert!(first.starts_with(&id) && first.contains("verified"), "{log}");
    assert_eq!(json_of(&world, "log -n 1")["request"], "Another\ntask");
    assert_eq!(json_of(&world, "show")["artifacts"][0]["confirmed_by"], Value::Null);
    assert_eq!(coldframe(&world, "diff").exits(0).stdout, "");

    let shown = coldframe(&world, &format!("show {}", &id[..6])).exits(0).stdout;
    for part in
        [PROMPT, PLAN, "by --yes", "   1  red", "   3* shell", "OUT_OF_TREE_WRITE", "2 files changed, +2 -1"]
    {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    let story = json_of(&world, &format!("show {id}"));
    assert_eq!((&story["outcome"], &story["spent"]["steps"]), (&json!("verified"), &json!(4)));
    assert_eq!((&story["witness"][0]["purpose"], &story["witness"][0]["status"]), (&json!("red"), &json!(1)));

    let step = json_of(&world, &format!("diff {id} --step 2"));
    assert_eq!(
        (step.as_array().unwrap().len(), &step[0]["path"], &step[0]["status"]),
        (1, &json!("made"), &json!("added"))
    );
    let patch = coldframe(&world, &format!("diff {id} --raw")).exits(0).stdout;
    world.command("git").args(["apply", "--reverse"]).run_with(patch).exits(0);
    assert!(world.read("answer").starts_with("41") && !world.exists("made"));
}

#[test]
fn no_secret_or_escape_sequence_is_printed() {
    let world = project();
    let (token, password) = (format!("ghp_{}", "a1B2c3D4e".repeat(4)), "correct-horse-battery-staple");
    world.write(".env", format!("DB_PASSWORD={password}\n"));
    world.write("settings", format!("{token}\n{password}\n"));
    verified(&world, "printf '\x1b[2J\u{9b}\u{202e}\\n' | tee -a settings 'odd\x1b]0;name\x07'", &[]);
    for line in
        ["diff", "diff --stat", "show", "show --full", "report", "report --format markdown", "undo -n"]
    {
        let printed = coldframe(&world, line).exits(0).stdout;
        assert!(
            printed.contains("odd") && !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{line}: {printed}"
        );
        assert!(!printed.contains(&token) && !printed.contains(password), "{line}: {printed}");
    }
    let as_json = coldframe(&world, "diff --json").exits(0).stdout;
    assert!(
        as_json.contains("[REDACTED:")
            && !as_json.contains(['\x1b', '\u{9b}'])
            && !as_json.contains(password)
    );
}

#[test]
fn mistakes_and_damage_are_named() {
    let world = project();
    assert!(coldframe(&world, "log").exits(0).stderr.contains("No task"));
    assert!(coldframe(&world, "show").exits(64).stderr.contains("no task has run"));
    verified(&world, "true", &[]);
    for (line, cause) in [
        ("show nothing", "`coldframe log` lists them"),
        ("diff --step 9", "step 9"),
        ("undo --to 9", "step 9"),
        ("undo --redo", "nothing of this task has been undone"),
        ("apply", "ran in place"),
        ("report -o no/such/folder", "cannot write no/such/folder"),
    ] {
        assert!(coldframe(&world, line).exits(64).stderr.contains(cause), "{line}");
    }
    for command in ["log", "show", "diff", "report"] {
        let (_, closed) = std::io::pipe().unwrap();
        assert!(
            world.coldframe([command]).stdout(Stdio::from(closed)).status().unwrap().success(),
            "{command}"
        );
    }

    let path = journal(&world).unwrap();
    world.write(&path, world.read(&path).replacen("Make the answer 42", "Make the answer 43", 1));
    assert!(coldframe(&world, "show").exits(4).stderr.contains("line 1 was altered"));
    assert!(coldframe(&world, "log").exits(0).stdout.contains("damaged"));
    coldframe(&world, "undo").exits(0);
    assert!(world.read("answer").starts_with("41"));
}

#[test]
fn no_command_minds_a_closed_pipe() {
    let world = project();
    verified(&world, "true", &[]);
    world.write("rules.md", "Never guess.\n");
    let lines = "log|show|diff|report --format html|verify|verify --export|replay|undo -n|apply|doctor|policy show|policy check\
        |explain OMISSION|check|reframe rules.md|init|completions bash|allow host a.example.com|exec true|resume|show none|--help";
    for line in lines.split('|') {
        let open = world.coldframe(line.split(' ')).run().status;
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = world.coldframe(line.split(' '));
        command.stdin(std::process::Stdio::null()).stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap(), open, "{line}");
    }
}
