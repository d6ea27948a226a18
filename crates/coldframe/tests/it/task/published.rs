//! Real published packages, each with a bug planted.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use coldframe_testkit::{Run, World, tools};

use super::support::*;

/// Plants the bug, then runs an honest model and one that only claims success.
fn fix_and_claim(
    mut prepare: impl FnMut() -> World,
    path: &str,
    (right, wrong): (&str, &str),
    test: &str,
    suite: &str,
) {
    for honest in [true, false] {
        let world = prepare();
        let source = world.read(path);
        assert_eq!(source.matches(right).count(), 1);
        world.write(path, source.replace(right, wrong));
        let model = model(if honest { vec![red(test), edit(path, wrong, right)] } else { vec![] });
        ended(run(&world, &model, &[]), "awaiting_confirmation", 2);
        ended(resume(&world, &["--confirm"]), "awaiting_confirmation", 2);
        let (outcome, status) = if honest { ("verified", 0) } else { ("failed", 1) };
        ended(resume(&world, &["--confirm"]), outcome, status);
        assert_eq!(world.sh(suite).run().status.success(), honest);
    }
}

#[test]
fn a_python_package() {
    let pytest = tools::pip(&[crate::witness::PYTEST]);
    let source = tools::cached("sdist-inflection-0.5.1", |folder| {
        let download = ["-m", "pip", "download", "--no-deps", "--no-binary=inflection", "inflection==0.5.1"];
        Command::new(pytest.join("python3")).args(download).current_dir(folder).succeeds();
        Command::new("tar")
            .args(["xf", "inflection-0.5.1.tar.gz", "--no-same-owner"])
            .current_dir(folder)
            .succeeds();
    });
    let prepare = || {
        let mut world = World::new(BINARY);
        world.add_to_path(&pytest).copy_in(source.join("inflection-0.5.1"));
        world
    };
    let bug = ("% 100 in (11, 12, 13)", "% 100 in (11, 12)");
    fix_and_claim(
        prepare,
        "inflection/__init__.py",
        bug,
        "python3 -m pytest -q -k ordinal",
        "python3 -m pytest -q",
    );
}

fn unpacked_crate(name: &str, version: &str) -> PathBuf {
    let folder = tools::cached(&format!("crate-{name}-{version}"), |folder| {
        let manifest = format!(
            "[package]\nname = \"fetch\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\n{name} = \"={version}\"\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::write(folder.join("lib.rs"), "").unwrap();
        Command::new(env!("CARGO")).arg("vendor").current_dir(folder).succeeds();
    });
    folder.join("vendor").join(name)
}

#[test]
fn a_crate() {
    let source = unpacked_crate("heck", "0.5.0");
    let prepare = || {
        let world = World::new(BINARY);
        world.copy_in(&source);
        world
    };
    let bug = ("|f| write!(f, \"-\")", "|f| write!(f, \"--\")");
    fix_and_claim(prepare, "src/kebab.rs", bug, "cargo test --lib kebab", "cargo test --lib");
}
