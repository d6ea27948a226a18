//! `hook` on its own, outside any jail.

use coldframe_testkit::{Run, World};
use serde_json::Value;

use super::*;

fn project() -> World {
    let world = World::new(BINARY);
    for file in ["src/main.py", "build/out.o", "web/package.json", "locked/a.txt"] {
        world.write(file, "");
    }
    world.write(world.sibling().join("old.txt"), "");
    world.commit_all();
    world
}

fn hook(world: &World, client: &str, event: &str, tool: &str, input: Value) -> String {
    let event =
        json!({"hook_event_name": event, "cwd": world.workspace(), "tool_name": tool, "tool_input": input});
    world.coldframe(["hook", client]).run_with(event.to_string()).exits(0).stdout
}

fn advice(world: &World, command: &str) -> String {
    hook(world, "claude", "PreToolUse", "Bash", json!({"command": command}))
}

/// The corpus is model-written. It has a command a line, and then longer scripts between lines of `%`.
#[test]
fn ordinary_commands_are_allowed() {
    let world = project();
    world.configure("deny_commands = [\"sudo\", \"git push --force\"]\nprotect = [\"locked/**\"]");
    let (lines, scripts) = include_str!("ordinary-commands.txt").split_once("\n%\n").unwrap();
    let corpus: Vec<_> = lines.lines().chain(scripts.split("\n%\n")).collect();
    assert!(corpus.len() >= 1000, "{} commands cannot show 99.9%", corpus.len());
    let denied: Vec<_> = corpus.iter().filter(|command| !advice(&world, command).is_empty()).collect();
    assert_eq!(denied, [&""; 0]);
}

#[test]
fn what_it_denies_the_floor_refuses_with_the_same_token() {
    let world = project();
    world.configure("deny_commands = [\"git push\"]\nprotect = [\"locked/**\"]");
    for (command, token) in [
        ("echo x > ../sibling/new.txt", "OUT_OF_TREE_WRITE"),
        ("ls; echo 'export A=1' >> ~/.bashrc", "OUT_OF_TREE_WRITE"),
        ("cd ../sibling && touch \"a b\"", "OUT_OF_TREE_WRITE"),
        ("echo x | tee -a ../sibling/log", "OUT_OF_TREE_WRITE"),
        ("cat > ../sibling/doc <<'EOF'\ntext\nEOF", "OUT_OF_TREE_WRITE"),
        ("rm -rf ../sibling/old.txt", "OUT_OF_TREE_WRITE"),
        ("mkdir -p ../sibling/deep/er", "OUT_OF_TREE_WRITE"),
        ("cp src/main.py ../sibling", "OUT_OF_TREE_WRITE"),
        ("echo x 2>&1 >.git/hooks/pre-commit", "PROTECTED_PATH"),
        ("echo x > locked/a.txt", "PROTECTED_PATH"),
        ("git push nowhere main", "POLICY_BLOCK"),
    ] {
        assert_has(&advice(&world, command), &["\"deny\"", token, "next: "]);
        assert_has(&world.coldframe(["exec", "--", "bash", "-c", command]).run().stderr, &[token]);
    }
}

#[test]
fn what_is_in_doubt_is_left_alone() {
    let world = project();
    for command in [
        "test -d nothing && echo x > ../sibling/new.txt",
        "true || echo x > ../sibling/new.txt",
        "if false; then\necho x > ../sibling/new.txt\nfi",
        "exit 0; echo x > ../sibling/new.txt",
        "cat <<EOF\necho x > ../sibling/new.txt\nEOF",
        "echo '> ../sibling/new.txt' \\> ../sibling/new.txt # > ../sibling/new.txt",
        "cd \"$DIR\"; echo x > ../sibling/new.txt",
        "cd web; echo x > ../notes.txt",
        "mkdir -p a/b; cd a/b; echo x > ../../notes.txt",
        "[[ a > ../sibling/b ]]",
        "rm -f ../sibling/absent.txt",
        "mkdir -p ../sibling",
        "cp -t build ../sibling/old.txt",
        "touch -r ../sibling/old.txt stamp",
    ] {
        assert_eq!(advice(&world, command), "", "{command}");
    }
}

#[test]
fn each_client_is_answered_in_its_own_form() {
    let world = project();
    let path = world.sibling().join("new.txt");
    let answer = |client, event, tool, input| {
        serde_json::from_str::<Value>(&hook(&world, client, event, tool, input)).unwrap()
    };
    let patch = format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch", path.display());
    for (client, tool, input) in
        [("claude", "Write", json!({"file_path": path})), ("codex", "apply_patch", json!({"command": patch}))]
    {
        assert_eq!(
            answer(client, "PreToolUse", tool, input)["hookSpecificOutput"]["permissionDecision"],
            "deny"
        );
    }
    assert_eq!(answer("gemini", "BeforeTool", "write_file", json!({"file_path": path}))["decision"], "deny");
    assert_eq!(answer("opencode", "PreToolUse", "write", json!({"filePath": path}))["decision"], "deny");
    assert_eq!(hook(&world, "claude", "PreToolUse", "Read", json!({"file_path": path})), "");
    assert_eq!(hook(&world, "claude", "Notification", "Write", json!({"file_path": path})), "");
    assert_has(&world.coldframe(["hook", "claude"]).run_with("not JSON").exits(4).stderr, &["as JSON"]);
}
