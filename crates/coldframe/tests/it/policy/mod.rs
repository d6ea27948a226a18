//! Policy files, grants, manifests and rules, through the binary.

mod files;
mod manifests;
mod rules;

use coldframe_testkit::{Run, World};
use serde_json::Value;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_coldframe"))
}

/// The values that `policy show` gives for `key`, each followed by its level.
fn shown(world: &World, key: &str) -> Vec<String> {
    let rows: Vec<Value> =
        serde_json::from_str(&world.coldframe(["policy", "show", "--json"]).succeeds()).unwrap();
    let rows = rows.iter().filter(|row| row["key"] == key);
    rows.map(|row| format!("{} {}", row["value"], row["level"]).replace('"', "")).collect()
}

#[test]
fn the_generated_pages_are_current() {
    let pages = [
        (["explain", "--markdown"], include_str!("../../../../../docs/refusals.md"), "docs/refusals.md"),
        (
            ["policy", "schema"],
            include_str!("../../../../../docs/policy.schema.json"),
            "docs/policy.schema.json",
        ),
    ];
    for (args, page, path) in pages {
        let stale = format!("stale: run `cargo run -- {} > {path}`", args.join(" "));
        assert!(world().coldframe(args).succeeds() == page, "{stale}");
    }
}

#[test]
fn explain_lists_every_token_and_corrects_a_misspelt_one() {
    let world = world();
    let all: Vec<Value> = serde_json::from_str(&world.coldframe(["explain", "--json"]).succeeds()).unwrap();
    assert_eq!(all.len(), 21);
    assert!(all.iter().all(|entry| ["token", "meaning", "next"].iter().all(|key| entry[key].is_string())));
    assert!(world.coldframe(["explain", "off-trunk"]).succeeds().starts_with("OFF_TRUNK\n"));
    assert!(world.coldframe(["explain", "OF_TRUNK"]).run().exits(64).stderr.contains("OFF_TRUNK"));
}

#[test]
fn reframe_takes_the_lane_from_policy() {
    let world = world();
    world.write("coldframe.toml", "trunk = 'work'");
    let done = world
        .coldframe(["reframe"])
        .run_with("Do not commit directly. NEVER rush. Don't use globals.\n")
        .exits(0);
    assert_eq!(done.stdout, "Commit to `work`. NEVER rush. Don't use globals.\n");
    assert_eq!(done.stderr, "applied 1, kept 1, left 1\n");
}

#[test]
fn check_reviews_rules_and_guidance() {
    let world = world();
    world.configure("deny_commands = ['git push']\nguidance = 'Use tabs.'\n");
    world.coldframe(["policy", "check"]).succeeds();
    world.write(
        "mine.toml",
        "deny_commands = ['git']\nguidance = \"Don't forget to lint.\"\ncheck = 'make || true'",
    );
    let found = world.coldframe(["policy", "check", "mine.toml"]).run().exits(1).stdout;
    for expected in ["deny_commands: git", "Write: Remember to lint.", "It always passes."] {
        assert!(found.contains(expected), "{found}");
    }
}
