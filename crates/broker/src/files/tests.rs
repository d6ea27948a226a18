//! A file's form survives a change to its text.

use coldframe_floor::redact::Redactor;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::document::Document;

#[test]
fn a_secret_that_spans_lines_keeps_the_numbering_and_comes_back_whole() {
    let line = "Qm7Xc2LpZ9vT4".repeat(5);
    let key = ["-----BEGIN", " PRIVATE KEY-----\r\n", &line, "\r\n-----END PRIVATE KEY-----"].concat();
    let file = format!("a\r\nkey = {key}\r\nb\r\n");
    let document = Document::new(file.as_bytes(), &Redactor::default());
    assert_eq!(document.lines().map(|line| line.numbers).collect::<Vec<_>>(), [1..2, 2..5, 5..6]);
    let changed = document.with_text(&document.text().replace("key = ", "pem = ")).unwrap();
    assert_eq!(changed, file.replace("key = ", "pem = ").as_bytes());
}

fn filler() -> impl Strategy<Value = Vec<u8>> {
    let parts: [&[u8]; 8] = [b"a", b"\n", b"\r\n", b"\r", b"\xe9", b"\x81", "é".as_bytes(), b"\xef\xbb\xbf"];
    prop::collection::vec(prop::sample::select(parts.to_vec()), 0..12).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn replacing_a_word_changes_no_other_byte(before in filler(), after in filler()) {
        static REDACTOR: std::sync::LazyLock<Redactor> = std::sync::LazyLock::new(Redactor::default);
        let file = |word: &[u8]| [&before, word, &after].concat();
        let old = file(b"OLD");
        let document = Document::new(&old, &REDACTOR);
        let new = document.with_text(&document.text().replace("OLD", "NEWER")).unwrap();
        prop_assert_eq!(new.escape_ascii().to_string(), file(b"NEWER").escape_ascii().to_string());
    }
}
