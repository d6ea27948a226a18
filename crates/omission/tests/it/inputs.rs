//! Files as people save them, and files that nobody should.

use coldframe_omission::MAX_FILE_BYTES;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::examples::EXAMPLES;
use crate::{forbidding, places, strict};

const HANDLER: &str = "try { go() } catch (e) { throw e }";

#[test]
fn a_bom_crlf_and_latin_1_change_nothing() {
    for (path, text) in EXAMPLES {
        let text = text.replace("go", "gé");
        let clean = strict().check(path, None, text.as_bytes());
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(strict().check(path, None, windows.as_bytes()).findings, clean.findings);
        assert_eq!(strict().check(path, Some(text.as_bytes()), windows.as_bytes()).findings, []);
        let latin_1: Vec<u8> = text.chars().map(|character| character.try_into().unwrap()).collect();
        assert_eq!(places(&strict().check(path, None, &latin_1)), places(&clean), "{path}");
    }
}

#[test]
fn a_syntax_error_gets_a_notice_and_the_rest_is_checked() {
    let report = forbidding(&[]).check("a.js", None, format!("{HANDLER}\nlet = = 1;\n").as_bytes());
    assert_eq!(places(&report), [(1, "pass-through")]);
    assert!(report.notices[0].message.starts_with("syntax error near line 2"), "{report:?}");
}

#[test]
fn a_minified_file_gets_a_short_diagnostic_with_the_true_column() {
    let padding = "é();".repeat(10_000);
    let report = forbidding(&[]).check("a.min.js", None, format!("{padding}{HANDLER}{padding}").as_bytes());
    let diagnostic = report.findings[0].diagnostic();
    assert!(diagnostic.len() < 1000 && diagnostic.contains("a.min.js:1:40014"), "{diagnostic}");
}

#[test]
fn ten_thousand_levels_get_a_notice() {
    let nest = |open: &str, close: &str| format!("{}{}", open.repeat(10_000), close.repeat(10_000));
    let indented: String =
        (0..10_000).map(|depth| format!("{}if x:\n", " ".repeat(depth.min(600)))).collect();
    for (path, text) in [
        ("a.py", format!("x = {}\ntry: go()\nexcept A: raise\n", nest("[", "]"))),
        ("a.py", format!("{indented}'a string'\ntry: go()\nexcept A: raise\n")),
        ("a.js", nest("try {", "} catch (e) { throw e }")),
        ("a.ts", format!("if (a) {}", nest("{", "}"))),
        ("a.rs", format!("fn f() {}", nest("{", "}"))),
        ("a.go", format!("func f() {}", nest("{if a {", "}}"))),
        ("A.java", format!("class A {{ void f() {} }}", nest("{if (a) {", "}}"))),
        ("package.json", nest("[", "]")),
        ("Cargo.toml", format!("a = {}", nest("[", "]"))),
    ] {
        let notices = strict().check(path, None, text.as_bytes()).notices;
        assert!(notices.iter().any(|notice| notice.message.contains("not checked")), "{path}: {notices:?}");
    }
}

#[test]
fn a_file_past_the_limit_gets_a_notice() {
    let report = strict().check_whole("a.py", &vec![b'\n'; MAX_FILE_BYTES + 1]);
    assert_eq!(report.notices[0].to_string(), "a.py: not checked: it is larger than 16 MiB");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6), failure_persistence: None, cases: 200, ..ProptestConfig::default()
    })]

    #[test]
    fn any_damage_gets_an_answer_that_points_into_the_file(
        (path, text) in prop::sample::select(EXAMPLES),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..12),
    ) {
        let mut damaged = text.as_bytes().to_vec();
        for (at, byte) in edits {
            *at.get_mut(&mut damaged) = byte;
        }
        let lines = damaged.split(|byte| *byte == b'\n').count();
        for report in [strict().check(path, Some(text.as_bytes()), &damaged), forbidding(&[]).check_whole(path, &damaged)] {
            for finding in report.findings {
                prop_assert!(finding.end_line <= lines && finding.diagnostic().contains(&finding.message));
            }
        }
    }
}
