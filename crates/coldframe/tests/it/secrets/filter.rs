//! `coldframe redact`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use coldframe_testkit::{Run, World};

use super::{BINARY, PASSWORD, assert_has, token};

#[test]
fn secrets_go_and_every_other_byte_stays() {
    let mut world = World::new(BINARY);
    world.set_env("SERVICE_TOKEN", "from-the-environment-1");
    world.write(".env", format!("DB_PASSWORD={PASSWORD}\r\nHOST=db.example.test\r\n"));
    world.write("in", [b"\xff\0 ", token('a').as_bytes(), b" \xe9\r\ndb.example.test"].concat());
    world.sh("coldframe redact < in > out && coldframe redact < out | cmp - out").succeeds();
    let out = std::fs::read(world.path("out")).unwrap();
    assert!(
        out.starts_with(b"\xff\0 [REDACTED:github-token:") && out.ends_with(b"] \xe9\r\ndb.example.test")
    );

    let script = "for spell in cat base64 'base64 -w 20' 'od -An -tx1'; do
        (cat .env; echo $SERVICE_TOKEN) | $spell | coldframe redact; done";
    let out = world.sh(script).succeeds();
    assert_eq!(
        [out.matches(":DB_PASSWORD:").count(), out.matches(":SERVICE_TOKEN:").count()],
        [4, 4],
        "{out}"
    );
}

#[test]
fn real_private_keys_go_and_public_ones_stay() {
    let world = World::new(BINARY);
    coldframe_testkit::tools::apt("ssh-keygen", "openssh-client");
    for kind in ["-t ed25519", "-t ecdsa -m PEM", "-t ecdsa -m PKCS8"] {
        let out = world
            .sh(&format!("rm -f k*; ssh-keygen -q {kind} -N '' -f k; cat k k.pub | coldframe redact"))
            .succeeds();
        let (first, rest) = out.split_once("]\n").unwrap();
        assert!(first.starts_with("[REDACTED:private-key:") && rest == world.read("k.pub"), "{out}");
    }
}

#[test]
fn this_projects_source_and_lock_file_pass_unchanged() {
    let world = World::new(BINARY);
    let top = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let script =
        format!("cat '{top}'/Cargo.lock '{top}'/crates/jail/src/*.rs > in; coldframe redact < in | cmp - in");
    world.sh(&script).succeeds();
}

#[test]
fn a_line_comes_out_before_the_input_ends_and_a_closed_pipe_is_no_error() {
    let world = World::new(BINARY);
    let mut filter = world.coldframe(["redact"]);
    let mut filter =
        filter.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = filter.stdin.take().unwrap();
    writeln!(input, "key {}", token('a')).unwrap();
    let mut line = String::new();
    BufReader::new(filter.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_has(&line, "key [REDACTED:github-token:");
    writeln!(input, "more").unwrap();
    drop(input);
    let ended = filter.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}
