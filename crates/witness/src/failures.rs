//! Names the failing tests in a runner's output. Exit statuses decide; this only explains.

use std::collections::BTreeSet;

/// Names spelt out in one refusal.
const NAMED: usize = 5;

fn failing_tests(output: &str) -> BTreeSet<&str> {
    fn before<'a>(text: &'a str, end: &str) -> &'a str {
        text.split(end).next().unwrap_or(text).trim()
    }
    let names = output.lines().map(str::trim).filter_map(|line| {
        let after = |marks: &[&str]| marks.iter().find_map(|mark| line.strip_prefix(mark));
        let pytest =
            after(&["FAILED ", "ERROR "]).filter(|rest| rest.contains(".py")).map(|rest| before(rest, " - "));
        let unittest_or_go = after(&["FAIL: ", "ERROR: ", "--- FAIL: "]).map(|rest| before(rest, " ("));
        let cargo = after(&["test "]).and_then(|rest| rest.strip_suffix(" ... FAILED"));
        let tap = after(&["not ok "]).and_then(|rest| Some(rest.split_once(" - ")?.1));
        let node = after(&["✖ ", "✕ "]).filter(|rest| !rest.ends_with(':')).map(|rest| before(rest, " ("));
        pytest.or(unittest_or_go).or(cargo).or(tap).or(node)
    });
    names.collect()
}

/// Tells regressions from old failures. `before` is the output of the check on the starting snapshot, if it
/// failed there too.
pub(crate) fn describe(now: &str, before: Option<&str>) -> String {
    let (now, old) = (failing_tests(now), before.map(failing_tests).unwrap_or_default());
    let list = |names: Vec<&&str>| {
        let more =
            if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
        names.into_iter().take(NAMED).copied().collect::<Vec<_>>().join(", ") + &more
    };
    let (broken, already) = (list(now.difference(&old).collect()), list(now.intersection(&old).collect()));
    match (before, broken.is_empty(), already.is_empty()) {
        (None, true, _) => "a regression: it passed at the start".into(),
        (None, false, _) => format!("a regression in {broken}: the check passed at the start"),
        // A run that named no test may have stopped before it reached these.
        (Some(_), false, _) if old.is_empty() => {
            format!("{broken} failed, and the check failed at the start too")
        }
        (Some(_), true, true) => "it failed at the start too".into(),
        (Some(_), true, false) => format!("already failing at the start: {already}"),
        (Some(_), false, true) => format!("a regression in {broken}"),
        (Some(_), false, false) => {
            format!("a regression in {broken}; already failing at the start: {already}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_s_failures_are_named() {
        let output = "FAILED t.py::a - assert 1\nFAILED (failures=1)\nFAIL: b (t.T.b)\ntest m::c ... FAILED\n\
                      test m::fine ... ok\n    --- FAIL: TestD (0.00s)\nnot ok 2 - e\n✖ f (1.2ms)\n✖ failing tests:";
        assert_eq!(Vec::from_iter(failing_tests(output)), ["TestD", "b", "e", "f", "m::c", "t.py::a"]);
    }

    #[test]
    fn a_regression_is_told_from_an_old_failure() {
        assert_eq!(
            describe("FAIL: new\nFAIL: old", Some("FAIL: old")),
            "a regression in new; already failing at the start: old"
        );
        assert_eq!(
            describe("FAIL: old", Some("FAIL: old\nFAIL: fixed")),
            "already failing at the start: old"
        );
    }
}
