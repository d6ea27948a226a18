use coldframe_floor::refusal::{Token, quote};
use coldframe_testkit::{Run, World};

use super::{AWKWARD, jailed, printed, recovers};

pub fn policy_block(world: &World) {
    let rule = shlex::try_join(["mkdir", AWKWARD]).unwrap();
    recovers(world, &["--deny-command", &rule], "mkdir \"$1\"", Token::PolicyBlock);
    assert!(world.exists(AWKWARD));
}

pub fn off_trunk(world: &World) {
    world.write("a", "");
    world.commit_all();
    // The first trunk exists, and the second has yet to be made.
    for trunk in ["main", "it's$(true)"] {
        world.git(["switch", "-C", "side"]);
        recovers(world, &["--trunk", trunk], "echo more >> a; git commit -qam work", Token::OffTrunk);
        assert_eq!(world.git(["log", "-1", "--format=%s", trunk]).trim(), "work");
    }
}

pub fn widen_gated(world: &World) {
    let in_force = || world.coldframe(["policy", "show"]).succeeds();
    let refused = jailed(world, &[], "coldframe allow host a.example").0.exits(1);
    let asked = jailed(world, &[], printed(&refused, Token::WidenGated)).0.exits(0);
    assert!(!in_force().contains("a.example"));
    world.sh(printed(&asked, Token::WidenGated)).succeeds();
    assert!(in_force().contains("a.example"));

    world.write("coldframe.toml", "allow_hosts = ['b.example']");
    world.sh(printed(&jailed(world, &[], "true").0, Token::WidenGated)).succeeds();
    assert!(in_force().contains("b.example"));
}

/// Each fault in the project's file stops the run until the next action clears it.
fn mend(world: &World, content: &str, token: Token) -> String {
    let folder = world.create_dir(AWKWARD);
    world.write(folder.join("coldframe.toml"), content);
    let start = format!("coldframe exec -C {} -- true", quote(folder.to_str().unwrap()));
    world.sh(printed(&world.sh(&start).run().exits(64), token)).succeeds();
    world.sh(&start).succeeds();
    world.sh(&format!("cat {}/coldframe.toml*", quote(AWKWARD))).succeeds()
}

pub fn floor_frozen(world: &World) {
    assert_eq!(
        mend(world, "offline = true\n[Sandbox]\nenabled = false\n", Token::FloorFrozen),
        "offline = true\n"
    );
    assert_eq!(
        mend(world, "allow_hosts = ['a.example', '*']\n", Token::FloorFrozen),
        "allow_hosts = ['a.example']\n"
    );
}

pub fn input_too_large(world: &World) {
    let content = "#".repeat(70_000);
    assert!(mend(world, &content, Token::InputTooLarge) == content);
}
