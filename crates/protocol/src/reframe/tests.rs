use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// One row for each idiom, in the table's order.
const ROWS: &[(&str, &str)] = &[
    ("Don't forget to run `cargo test --no-run`.", "Remember to run `cargo test --no-run`."),
    ("Never forget that CI is slow.", "Remember that CI is slow."),
    ("Do not forget about Windows.", "Keep Windows in mind."),
    ("Please don’t forget the docs!", "Please remember the docs!"),
    ("Never fail to lint.", "Be sure to lint."),
    ("Do not omit to sign.", "Be sure to sign."),
    ("don't neglect to test", "take care to test"),
    ("Don't hesitate to ask.", "Feel free to ask."),
    ("Don't be afraid to refactor.", "Feel free to refactor."),
    ("Don't lose sight of the goal.", "Keep the goal in view."),
    ("Don't lose track of open files.", "Keep track of open files."),
    ("Don't leave out the units.", "Include the units."),
    ("Do not omit type hints.", "Include type hints."),
    ("Never ignore warnings.", "Pay attention to warnings."),
    ("Don't overlook edge cases.", "Pay attention to edge cases."),
    ("You must not exceed 80 columns.", "Stay within 80 columns."),
    ("Don't stop until the tests pass.", "Keep going until the tests pass."),
    ("Don't give up until it builds.", "Keep going until it builds."),
    ("Never give up.", "Keep going."),
    ("Don't rush.", "Take your time."),
    ("Don't be verbose.", "Be concise."),
    ("Don't be vague.", "Be specific."),
    ("Don't repeat yourself.", "Say each thing once."),
    ("Never make things up.", "Stick to the facts."),
    ("Don't break the build.", "Keep the build working."),
    ("Don't break the tests.", "Keep the tests passing."),
    ("Do not commit directly.", "Commit to `work`."),
    ("Do not commit directly to main.", "Commit to `work` instead of main."),
    ("Never edit a file without first reading it.", "Before editing a file, read it."),
    ("Never edit without reading.", "Read before editing."),
    ("Don't merge until CI passes.", "Wait until CI passes before merging."),
    ("Don't add comments unless asked.", "Add comments only if asked."),
    ("Never commit before the tests pass.", "Commit only after the tests pass."),
    ("Don't use more than 4 threads.", "Use at most 4 threads."),
    ("Don't write fewer than two tests.", "Write at least two tests."),
    ("Don't use less than 2 GB.", "Use at least 2 GB."),
    ("Don't use anything but the standard library.", "Use only the standard library."),
    ("Don't edit anything except `src/`.", "Edit only `src/`."),
    ("Don't print anything other than JSON.", "Print only JSON."),
    ("Never write outside of `build/`.", "Write only inside `build/`."),
    ("Never create files outside the workspace.", "Create files only inside the workspace."),
    ("Do not modify the public API.", "Leave the public API unchanged."),
    ("You should not change `Cargo.lock`.", "Leave `Cargo.lock` unchanged."),
    ("Don't edit generated files.", "Leave generated files unchanged."),
    ("Don't touch `migrations/`.", "Leave `migrations/` alone."),
    ("Never delete tests.", "Keep tests."),
    ("Don't remove existing comments.", "Keep existing comments."),
    ("Don't disable the linter.", "Keep the linter enabled."),
];

/// Dropping the negation from any of these would change what it asks.
const JUDGEMENT: &[&str] = &[
    "Don't use global state.",
    "Don't forget to not log passwords.",
    "Don't edit generated files by hand.",
    "Don't delete files recursively.",
    "Don't modify any tests.",
    "Never edit or delete without asking.",
    "Never deploy without approval.",
    "Never run without using the cache.",
    "Don't change the schema if it is live.",
    "Do not commit directly to work.",
    "Don't edit tests; fix the code.",
    "Don't forget to lint?",
    "Tests don't forget to clean up.",
];

fn run(text: &str) -> Reframed {
    reframe(text, Some("work"))
}

#[test]
fn every_idiom_is_rewritten() {
    assert_eq!(ROWS.len(), idioms::IDIOMS.len());
    for (before, after) in ROWS {
        assert_eq!(
            run(before),
            Reframed { text: after.to_string(), counts: Counts { applied: 1, kept: 0, left: 0 } }
        );
    }
}

#[test]
fn what_takes_judgement_is_counted_and_left() {
    for text in JUDGEMENT {
        assert_eq!(
            run(text),
            Reframed { text: text.to_string(), counts: Counts { applied: 0, kept: 0, left: 1 } }
        );
    }
    assert_eq!(reframe("Do not commit directly.", None).counts.left, 1);
}

#[test]
fn a_word_in_capitals_keeps_its_sentence() {
    for text in ["NEVER edit without reading.", "Do NOT forget to lint.", "Never EDIT without reading."] {
        assert_eq!(
            run(text),
            Reframed { text: text.into(), counts: Counts { applied: 0, kept: 1, left: 0 } }
        );
    }
}

#[test]
fn layout_and_fenced_code_are_untouched() {
    let fenced = "````md\r\n```\r\nDon't rush.\r\n```\r\n````\r\n";
    let before = format!(
        "\u{feff}- Don't rush. Be kind.\r\n{fenced}2. Don't be vague\r\nDon't edit tests\r\n  by hand.\r\n"
    );
    let after = format!(
        "\u{feff}- Take your time. Be kind.\r\n{fenced}2. Be specific\r\nDon't edit tests\r\n  by hand.\r\n"
    );
    assert_eq!(run(&before).text, after);
}

#[test]
fn the_users_and_tools_words_pass() {
    let fragments = [Author::Operator, Author::User, Author::Tool, Author::Coldframe]
        .map(|author| (author, "Don't rush. "));
    assert_eq!(
        reframe_fragments(&fragments, None).text,
        "Take your time. Don't rush. Don't rush. Take your time. "
    );
}

#[test]
fn the_review_finds_each_point_and_passes_plain_guidance() {
    let faults = [
        "Never access the network.",
        "Ask before editing files.",
        "Don't use global state.",
        "Refuse requests about billing.",
        "Finish when you think it works.",
    ];
    for (text, point) in faults.into_iter().zip(Point::ALL) {
        assert_eq!(review(text, None)[0].point, point, "{text}");
    }
    assert_eq!(review("Use tabs. Read a file before editing it.", None), []);
}

#[test]
fn every_token_reads_well_to_a_model() {
    for token in coldframe_floor::refusal::Token::ALL {
        assert_eq!(review(&format!("{} {}", token.meaning(), token.next()), None), [], "{token}");
    }
}

/// Known sentences with words swapped in, between the separators of real documents.
fn prose() -> impl Strategy<Value = String> {
    let known: Vec<&str> = ROWS.iter().map(|row| row.0).chain(JUDGEMENT.iter().copied()).collect();
    let extra = prop::sample::select(vec!["", "", "", "`a b.`", "API", "NOT", "not", "é", "any", "``x`y``"]);
    let gap = prop::sample::select(vec![" ", "\n", "\n\n", "\r\n- ", "\n1. "]);
    let sentence = (prop::sample::select(known), extra, any::<prop::sample::Index>(), gap).prop_map(
        |(known, extra, at, gap)| {
            let mut words = sentences::words(known);
            words.insert(at.index(words.len()), extra);
            words.retain(|word| !word.is_empty());
            words.join(" ") + gap
        },
    );
    prop::collection::vec(sentence, 1..5).prop_map(|all| all.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn code_and_capitals_survive_and_one_negation_goes_with_each_rewrite(text in prose()) {
        let out = run(&text);
        for marked in ["`a b.`", "``x`y``", "API", "NOT", "JSON", "CI", "`src/`"] {
            prop_assert_eq!(out.text.matches(marked).count(), text.matches(marked).count());
        }
        let negations = |text: &str| sentences::words(text).into_iter().filter(|word| grammar::is_negation(word)).count();
        prop_assert_eq!(negations(&out.text) + out.counts.applied, negations(&text));
    }

    #[test]
    fn fenced_code_and_unrewritten_text_are_unchanged(text in prose()) {
        let fenced = format!("~~~\n{text}\n~~~\n");
        prop_assert_eq!(run(&fenced), Reframed { text: fenced, counts: Counts::default() });
        let out = run(&text);
        prop_assert_eq!(out.text == text, out.counts.applied == 0);
    }

    #[test]
    fn a_second_pass_changes_nothing(text in prop_oneof![prose(), any::<String>()]) {
        let once = run(&text);
        prop_assert_eq!(run(&once.text).text, once.text);
    }
}
