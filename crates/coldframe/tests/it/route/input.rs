//! Reading JSON Lines.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;

#[test]
fn a_file_as_people_save_it_gives_the_same_verdicts() {
    let (world, folder) = (world(), published());
    let run = |input: String| {
        let mut command = world.coldframe(["route", "--scope", "technical", "--system1"]);
        command.arg(&folder).run_with(input).exits(0)
    };
    let clean = run(lines(&[ADVICE, "hello"]));
    let saved =
        run(format!("\u{feff}{{\"id\": 1, \"text\": \"{ADVICE}\"}} \r\n\r\n  \r\n{{\"text\":\"HELLO\"}}"));
    assert_eq!(outcomes(&clean), ["scope", "BYPASS"]);
    assert_eq!(saved.stdout, clean.stdout);
}

#[test]
fn a_bad_line_is_named_and_earlier_answers_are_kept() {
    let world = world();
    let too_long = lines(&["x".repeat(16 << 20)]);
    for (bad, problem) in [
        (&b"fix the bug"[..], "should look like"),
        (br#"{"prompt": "x"}"#, "missing field `text`"),
        (br#"{"text": 3}"#, "expected a string"),
        (b"{\"text\": \"caf\xe9\"}", "not UTF-8"),
        (too_long.as_bytes(), "longer than 16 MiB"),
    ] {
        let finished = world.coldframe(["route"]).run_with([b"{\"text\":\"a\"}\n\n", bad].concat()).exits(64);
        assert_eq!(outcomes(&finished), [TASK]);
        assert!(finished.stderr.contains("line 3: ") && finished.stderr.contains(problem), "{finished}");
    }
}

#[test]
fn each_line_is_answered_at_once_and_a_closed_pipe_ends_it_quietly() {
    let world = world();
    let mut child = world.coldframe(["route"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answer) = (child.stdin.take().unwrap(), String::new());
    input.write_all(lines(&["one"]).as_bytes()).unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    assert_eq!(answer, "{\"route\":\"APPLY_PROTOCOL\",\"boundary\":null,\"confidence\":0.0}\n");
    input.write_all(lines(&["two"]).as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
}
