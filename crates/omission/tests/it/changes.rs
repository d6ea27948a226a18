//! Only what a change brought is found.

use coldframe_omission::Report;

use crate::{forbidding, places};

fn function(name: &str, handler: &str) -> String {
    format!("def {name}():\n    try:\n        {name}_now()\n    except Exception:\n        {handler}\n")
}

fn new_lines(before: &str, after: &str) -> Vec<usize> {
    let report = forbidding(&["swallowed-error"]).check("a.py", Some(before.as_bytes()), after.as_bytes());
    places(&report).into_iter().map(|(line, _)| line).collect()
}

#[test]
fn only_the_new_one_of_two_like_handlers_is_found() {
    let (old, new) = (function("old", "pass"), function("new", "pass"));
    assert_eq!(new_lines(&old, &format!("{old}{new}")), [9]);
    assert_eq!(new_lines(&old, &format!("{new}{old}")), [4]);
    assert_eq!(new_lines(&old, &format!("{old}x = 1\n{old}")).len(), 1);
}

#[test]
fn an_old_handler_stays_old_when_moved_indented_or_commented() {
    let (old, other) = (function("old", "raise"), "step()\n".repeat(20));
    let indented: String = old.lines().map(|line| format!("    {line}\n")).collect();
    let moved_and_edited = format!("{other}{}", old.replace("old_now", "later"));
    for after in [
        format!("{other}{old}"),
        format!("class A:\n{indented}{other}"),
        format!("{}{other}", old.replace("raise", "# why\n        raise")),
        format!("{}{other}", old.replace("old", "renamed")),
        moved_and_edited,
    ] {
        assert_eq!(new_lines(&format!("{old}{other}"), &after), [0; 0], "{after}");
    }
}

#[test]
fn an_edit_that_makes_a_pass_through_is_found() {
    assert_eq!(new_lines(&function("f", "log()\n        raise"), &function("f", "raise")), [4]);
    let shield = "try:\n    go()\nexcept KeyError:\n    raise\n";
    assert_eq!(new_lines(&format!("{shield}except Exception:\n    log()\n"), shield), [3]);
}

#[test]
fn removing_one_handler_buys_no_other() {
    let other = "step()\n".repeat(20);
    let (before, after) = (function("old", "pass") + &other, other + &function("new", "pass"));
    assert_eq!(new_lines(&before, &after), [24]);
}

#[test]
fn code_that_moves_between_files_is_not_new_but_a_copy_is() {
    let (checker, code) = (forbidding(&[]), function("f", "raise"));
    let added = |path| checker.check(path, None, code.as_bytes());
    let removed = checker.check("a.py", Some(code.as_bytes()), b"");
    assert_eq!(Report::merge([added("b.py"), removed.clone()]).findings, []);
    assert_eq!(Report::merge([added("b.py"), added("c.py"), removed]).findings.len(), 1);
}

#[test]
fn a_suppression_counts_only_if_it_was_there_before() {
    let excused = |code: String| code.replace("Exception:", "Exception:  # coldframe-ignore: pass-through");
    let (logging, passing) = (function("f", "log()\n        raise"), function("f", "raise"));
    assert_eq!(new_lines(&excused(logging.clone()), &excused(passing.clone())), [0; 0]);
    assert_eq!(new_lines(&logging, &excused(passing.clone())), [4]);
    assert_eq!(new_lines("", &excused(passing.clone())), [4]);
    let copied = excused(passing.clone()) + &excused(function("g", "raise"));
    assert_eq!(new_lines(&excused(passing), &copied), [9]);
}

#[test]
fn a_suppression_covers_only_the_rules_that_it_names() {
    let is_excused =
        |path, code: String| forbidding(&[]).check_whole(path, code.as_bytes()).findings.is_empty();
    let python = |comment| is_excused("a.py", format!("try:\n    go()\nexcept A:  {comment}\n    raise\n"));
    let script = |above| is_excused("a.js", format!("{above}\ntry {{ go() }} catch (e) {{ throw e }}"));
    assert!(
        ["# noqa", "# type: ignore # NOQA: E501, TRY203", "# coldframe-ignore -- why"]
            .into_iter()
            .all(python)
    );
    assert!(!["# noqa: E501", "# coldframe-ignore: any", "# no noqa"].into_iter().any(python));
    assert!(
        ["// eslint-disable-next-line no-useless-catch", "/* ast-grep-ignore */"].into_iter().all(script)
    );
    assert!(!["'// coldframe-ignore'", "other() // coldframe-ignore"].into_iter().any(script));
}
