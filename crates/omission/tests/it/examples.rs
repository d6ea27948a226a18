//! Each file in `examples/` marks the lines that must be found with `~ rule …`. Nothing else may be.

use coldframe_omission::RULES;

use crate::{forbidding, places, strict};

pub const EXAMPLES: &[(&str, &str)] = &[
    ("a.py", include_str!("../examples/python.txt")),
    ("a.js", include_str!("../examples/javascript.txt")),
    ("a.ts", include_str!("../examples/javascript.txt")),
    ("a.TSX", include_str!("../examples/javascript.txt")),
    ("a.ts", include_str!("../examples/typescript.txt")),
    ("a.tsx", include_str!("../examples/typescript.txt")),
    ("a.rs", include_str!("../examples/rust.txt")),
    ("a.go", include_str!("../examples/go.txt")),
    ("A.java", include_str!("../examples/java.txt")),
];

/// Blank lines divide a file into cases. Each is checked alone, so that none gets another past the prefilter.
fn cases() -> impl Iterator<Item = (&'static str, String)> {
    EXAMPLES.iter().flat_map(|(path, text)| text.split("\n\n").map(|case| (*path, format!("{case}\n"))))
}

fn marked(case: &str) -> Vec<(usize, &str)> {
    let marks = (1..).zip(case.lines()).filter_map(|(line, text)| Some((line, text.split_once("~ ")?.1)));
    marks.flat_map(|(line, rules)| rules.split(' ').map(move |rule| (line, rule))).collect()
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[test]
fn every_rule_finds_what_is_marked_and_nothing_else() {
    let mut wrong = String::new();
    for (path, case) in cases() {
        let report = strict().check(path, None, case.as_bytes());
        if sorted(places(&report)) != sorted(marked(&case)) || !report.notices.is_empty() {
            wrong += &format!("{path}: {:?} {:?}\n{case}\n", places(&report), report.notices);
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_rule_is_on_only_when_forbidden_and_needs_no_other() {
    for (path, case) in cases() {
        for rule in RULES {
            let report = forbidding(&[rule]).check(path, None, case.as_bytes());
            let mut expected = marked(&case);
            expected.retain(|(_, marked)| [rule, "pass-through", "redundant-guard"].contains(marked));
            assert_eq!(sorted(places(&report)), sorted(expected), "{rule} in {path}:\n{case}");
        }
    }
}

#[test]
fn a_redundant_guard_is_advice_until_it_is_forbidden() {
    let binds = |rules| forbidding(rules).check("a.py", None, b"x = 1\nassert x == 1\n").findings[0].binding;
    assert_eq!((binds(&[]), binds(&["Redundant-Guard"])), (false, true));
}

#[test]
fn a_diagnostic_underlines_the_code_and_says_what_to_remove() {
    let report = forbidding(&[]).check("src/a.js", None, b"\ntry { go() } catch (e) { throw e }\n");
    let expected = "\
error[pass-through]: this handler only rethrows what it caught; remove it, and the error propagates by itself
 --> src/a.js:2:14
  |
2 | try { go() } catch (e) { throw e }
  |              ^^^^^^^^^^^^^^^^^^^^^";
    assert_eq!(report.findings[0].diagnostic(), expected);
}
