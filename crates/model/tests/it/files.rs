//! Scripts and recordings.

use coldframe_model::{Model, Progress, Provider, Recorder, Script, connect};
use coldframe_protocol::call::{FailureKind, Operation, Reply, Request};
use coldframe_testkit::{Answer, MockModel};
use serde_json::json;

use crate::{after, ask, remote, request, task, watch};

const SCRIPT: &str = r#"{"operation":"prompt","text":"FIX the café"}
{"calls":[{"name":"shell","arguments":{"command":"ls"}},{"name":"shell","arguments":"{oops"}]}

{"version":1,"text":"Half","truncated":true,"usage":{"input":5,"cached":0,"output":2}}
"#;

fn from_file(kind: &str, bytes: impl AsRef<[u8]>) -> Result<Box<dyn Model>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    connect(&format!("{kind}:{}", file.path().display()), None).map_err(|error| error.to_string())
}

#[test]
fn a_script_answers_by_operation_and_index() {
    let mut script = Script::parse(SCRIPT).unwrap();
    let second = ask(&mut script, Request { index: 1, ..task() }).unwrap();
    assert_eq!((second.turn.text.as_str(), second.truncated, second.usage.total()), ("Half", true, 7));
    let calls = ask(&mut script, task()).unwrap().turn.calls;
    assert_eq!([&calls[0].arguments, &calls[1].arguments], [r#"{"command":"ls"}"#, "{oops"]);
    assert_eq!(watch(&mut script, request(Operation::Prompt, "")).1, [Progress::Text("FIX the café".into())]);
    assert_eq!(ask(&mut script, request(Operation::Compare, "")), Ok(Reply::default()));
    let spent = ask(&mut script, Request { index: 2, ..task() }).unwrap_err();
    assert_eq!(spent.message, "the script has no reply 3 for the operation \"execute\": it holds 2");
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n"));
    for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()] {
        let reply = ask(&mut *from_file("script", bytes).unwrap(), request(Operation::Prompt, ""));
        assert_eq!(reply.unwrap().turn.text, "FIX the café");
    }
}

#[test]
fn a_bad_line_is_named() {
    for (kind, text, expected) in [
        ("script", "{}\n\n{\"text\":", "line 3: not one whole JSON object"),
        ("script", r#"{"txt":"x"}"#, "line 1: unknown field `txt`"),
        ("script", r#"{"operation":"draft"}"#, "line 1: unknown variant `draft`"),
        ("replay", r#"{"version":2}"#, "line 1: version 2 needs a newer coldframe"),
    ] {
        let error = from_file(kind, text).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_recording_replays_its_prompts_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my task.jsonl");
    let call = Answer::tool("shell", json!({"command": "ls"})).reasoning("Look.", "signed");
    let mock = MockModel::in_order([Answer::text("Stale."), call, Answer::text("Done.")]);
    // A recorder for each call, as when a task is resumed or recorded again.
    let record = |request| {
        ask(&mut Recorder::new(Box::new(remote(Provider::Anthropic, &mock)), &path).unwrap(), request)
            .unwrap()
    };
    record(task());
    let first = record(task());
    let second = record(after(&first.turn));

    let mut replay = connect(&format!("replay:{}", path.display()), None).unwrap();
    assert_eq!(ask(&mut *replay, after(&first.turn)), Ok(second));
    assert_eq!(ask(&mut *replay, task()), Ok(first));
    let mut other_tool = task();
    other_tool.tools[0].description.push('!');
    for changed in
        [request(Operation::Execute, "Other."), Request { system: "Be long.".into(), ..task() }, other_tool]
    {
        let failure = ask(&mut *replay, changed).unwrap_err();
        assert_eq!(failure.kind, FailureKind::Rejected);
        assert!(
            failure.message.contains(&format!("coldframe run --record '{}'", path.display())),
            "{failure}"
        );
    }
}
