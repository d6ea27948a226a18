#![no_main]

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, RwLock};

use coldframe_broker::control::Control;
use coldframe_floor::policy::Policy;
use coldframe_hostfs::workspace::Workspace;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let home = tempfile::tempdir().unwrap();
    let (root, socket) = (home.path().join("workspace"), home.path().join("control"));
    std::fs::create_dir(&root).unwrap();
    let workspace = Workspace::with_home(&root, home.path()).unwrap();
    let policy = Arc::new(RwLock::new(Policy::default()));
    let _control = Control::start(UnixListener::bind(&socket).unwrap(), &workspace, policy.clone()).unwrap();

    let (kind, value) = input.split_once(' ').unwrap_or((input, ""));
    let request = json!({ "call": "request", "with": { "kind": kind, "value": value } });
    for line in [input.lines().next().unwrap_or_default(), &request.to_string()] {
        let (mut stream, mut reply) = (UnixStream::connect(&socket).unwrap(), String::new());
        stream.write_all(line.as_bytes()).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let reply: Value = serde_json::from_str(&reply).unwrap();
        assert_ne!(reply.get("ok").is_some(), reply.get("error").is_some());
    }
    let policy = policy.read().unwrap();
    assert!(policy.allow_hosts.is_empty() && policy.opaque_hosts.is_empty() && policy.services.is_empty());
});
