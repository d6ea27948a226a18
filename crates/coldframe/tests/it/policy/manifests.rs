use coldframe_testkit::{Run, World};

use super::{shown, world};

fn signed(world: &World, version: u32, expires: &str, most_steps: u32) -> String {
    let rules = format!(
        "[policy]\nallow_hosts = ['mirror.example']\n[ceiling]\nmax_steps = {most_steps}\nservices = false\n"
    );
    world.write("organisation.toml", format!("version = {version}\nexpires = {expires}\n{rules}"));
    world.coldframe(["policy", "sign"]).succeeds();
    world.read("organisation.toml")
}

fn install(world: &World, manifest: &str) {
    world.write(world.config_file().with_file_name("organisation.toml"), manifest);
}

fn pinned() -> World {
    let world = world();
    world.coldframe(["policy", "keygen"]).succeeds();
    world.write(world.config_file().with_file_name("organisation.pub"), world.read("organisation.pub"));
    world.configure("max_steps = 150\n");
    world
}

#[test]
fn a_forged_expired_rolled_back_or_emptied_manifest_grants_nothing_and_loosens_nothing() {
    let world = pinned();
    let good = signed(&world, 2, "2999-01-01", 100);
    let bad = [
        good.replace("= 100", "= 900"),
        signed(&world, 3, "2001-01-01", 900),
        signed(&world, 1, "2999-01-01", 900),
        String::new(),
    ];
    for manifest in bad {
        install(&world, &good);
        assert_eq!(shown(&world, "allow_hosts"), ["mirror.example organisation"]);
        install(&world, &manifest);
        assert!(shown(&world, "allow_hosts").is_empty());
        assert_eq!(shown(&world, "max_steps"), ["100 organisation"]);
    }
    install(&world, &signed(&world, 3, "2999-01-01", 900));
    assert_eq!(shown(&world, "max_steps"), ["150 operator"]);
}

#[test]
fn with_no_authentic_manifest_nothing_starts() {
    let world = pinned();
    install(&world, &signed(&world, 1, "2999-01-01", 100).replace("= 100", "= 900"));
    assert!(
        world.coldframe(["policy", "show"]).run().exits(64).stderr.contains("does not match the pinned key")
    );
}

#[test]
fn a_grant_over_the_ceiling_is_refused() {
    let world = pinned();
    install(&world, &signed(&world, 1, "2999-01-01", 100));
    for grant in [["steps", "101"], ["service", "db.internal:5432"]] {
        assert!(world.coldframe(["allow"]).args(grant).run().exits(1).stderr.starts_with("WIDEN_GATED"));
    }
}

#[test]
fn keygen_replaces_no_key() {
    let world = pinned();
    let key = world.read("organisation.key");
    world.sh("rm organisation.pub; coldframe policy keygen").run().exits(64);
    assert_eq!(world.read("organisation.key"), key);
    assert_eq!(world.sh("stat -c %a organisation.key").succeeds().trim(), "600");
}
