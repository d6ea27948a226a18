//! Redaction as its callers see it.

mod vendors;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::vendors::{SAMPLES, sample};
use super::*;

const PASSWORD: &str = "c0rrect/horse \"battery\"+staple?";

fn knowing(values: &[&str]) -> Redactor {
    Redactor::new(values.iter().map(|&value| Known { name: "DB_PASSWORD".into(), value: value.into() }))
}

fn streamed(redactor: &Redactor, bytes: &[u8], size: usize) -> Vec<u8> {
    let (mut stream, mut out) = (redactor.stream(), Vec::new());
    bytes.chunks(size).for_each(|chunk| stream.push(chunk, &mut out));
    stream.finish(&mut out);
    out
}

/// The parts of `text` that are taken for secrets.
fn secrets<'a>(redactor: &Redactor, text: &'a str) -> Vec<&'a str> {
    redactor.find(text.as_bytes()).into_iter().map(|found| &text[found.range]).collect()
}

fn wrapped(text: &str, width: usize, line_break: &str) -> String {
    text.as_bytes()
        .chunks(width)
        .map(|line| str::from_utf8(line).unwrap())
        .collect::<Vec<_>>()
        .join(line_break)
}

fn private_key(kind: &str, line_break: &str) -> String {
    let body = wrapped(&sample("{b300}"), 64, line_break);
    [format!("-----BEGIN {kind}-----"), body, format!("-----END {kind}-----")].join(line_break)
}

#[test]
fn every_format_is_found_in_the_places_where_tokens_turn_up() {
    let redactor = Redactor::default();
    for (name, template) in SAMPLES {
        let (context, token) = template.split_once('|').unwrap_or(("", template));
        let (context, token) = (sample(context), sample(token));
        for around in ["@", "A=@\r\n", "\"@\"", "-@ ", "a\\n@\\n", "\x1b[1;32m@\x1b[0m", "k%3D@&", "see @."] {
            let text = around.replace('@', &format!("{context}{token}"));
            let found = redactor.find(text.as_bytes());
            let found: Vec<_> = found.into_iter().map(|found| (found.name, &text[found.range])).collect();
            assert_eq!(found, [(*name, token.as_str())], "{text:?}");
            assert_eq!(find_formats(text.as_bytes()), redactor.find(text.as_bytes()));
        }
        let text = format!("a {context}{token} b");
        assert_eq!(streamed(&redactor, text.as_bytes(), 1), redactor.text(&text).as_bytes(), "{name}");
    }
}

#[test]
fn a_telling_prefix_needs_no_long_or_random_body() {
    let templates = ["vcp_{a24}", "vck_{a39}", "figd_{d40}", "xai-{d70}", "EAAG{d90}", "{d3}7Q~{d31}"];
    let is_missed = |token: &String| secrets(&Redactor::default(), token) != [token];
    assert_eq!(templates.map(sample).into_iter().filter(is_missed).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn there_are_over_sixty_vendors_and_each_format_has_a_sample() {
    let untested: Vec<_> =
        formats::FORMATS.iter().filter(|f| SAMPLES.iter().all(|s| s.0 != f.name)).collect();
    assert!(untested.iter().all(|format| ["private-key", "url-password"].contains(&format.name)));
    let vendors: std::collections::BTreeSet<_> =
        SAMPLES.iter().map(|(name, _)| name.split('-').next()).collect();
    assert!(vendors.len() > 60, "{}", vendors.len());
}

#[test]
fn hashes_ids_and_ordinary_source_are_left_alone() {
    let redactor = Redactor::default();
    for template in [
        "commit {h40}",
        "checksum = \"{h64}\"",
        "\"integrity\": \"sha512-{b86}==\"",
        "example.test/m v1.2.3 h1:{b43}=",
        "{h8}-{h4}-{h4}-{h4}-{h12}",
        "cache-key-{h32} task-{a40}",
        "class=\"sk-estimator-doc-link-fitted-and-toggleable\"",
        "hf_hubDownloadWithProgressAndRetriesEnabled(re_compiled_patternForTheLongestWordsFound)",
        "git clone ssh://git@example.test:22/a.git http://localhost:8080/@scope/name",
        "postgres://user:password@db mysql://u:$PASSWORD@db redis://u:%s@db amqp://u:****@db",
        "http://localhost:80,me@example.test",
        "if pem.startswith(\"-----BEGIN RSA PRIVATE KEY-----\"): end = \"-----END RSA PRIVATE KEY-----\"",
        "-----BEGIN CERTIFICATE-----\n{b64}\n-----END CERTIFICATE-----",
        "aws_secret_access_key=self.credentials.secret_key",
        "/{w75}APIM-gateway {w42}AzSecurity {w33}AzCache_size {a9}8Q~{a34}",
        "postgres://app:coldframe-stand-in-{h16}@db",
    ] {
        assert_eq!(secrets(&redactor, &sample(template)), [""; 0], "{template}");
    }
}

#[test]
fn ten_thousand_lock_file_checksums_are_left_alone() {
    let line = |number: u32| {
        format!(
            "\"integrity\": \"sha512-{}\",\n",
            STANDARD.encode(sha2::Sha512::digest(number.to_be_bytes()))
        )
    };
    assert_eq!(secrets(&Redactor::default(), &(0..10_000).map(line).collect::<String>()), [""; 0]);
}

#[test]
fn a_url_loses_only_its_password() {
    let text =
        "postgres://app:s3cr@t#1@db:5432/x redis://:hunter22@cache https://me:a%2Fb@example.test/?to=a@b";
    assert_eq!(secrets(&Redactor::default(), text), ["s3cr@t#1", "hunter22", "a%2Fb"]);
}

#[test]
fn private_keys_are_found_whole_quoted_prefixed_and_cut_short() {
    let redactor = Redactor::default();
    for kind in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        for line_break in ["\n", "\r\n", "\\n", "\n+", "\nkeys/deploy.pem:12:", "\\n\" +\n    \""] {
            let key = private_key(kind, line_break);
            let text = format!("before {key}\nafter\n");
            assert_eq!(secrets(&redactor, &text), [&key]);
            assert_eq!(streamed(&redactor, text.as_bytes(), 1), redactor.text(&text).as_bytes());
        }
    }
    let head = private_key("EC PRIVATE KEY", "\n").lines().take(3).collect::<Vec<_>>().join("\n");
    assert_eq!(secrets(&redactor, &format!("{head}\n$ next command\n")), [&head]);
    let putty = sample("Private-Lines: 2\n{b64}\n{b64}");
    assert_eq!(secrets(&redactor, &format!("{putty}\n")), [&putty]);
}

#[test]
fn a_known_value_is_found_in_base64_at_every_alignment_and_wrapping() {
    let redactor = knowing(&[PASSWORD]);
    for (lead, line_break) in (0..60).flat_map(|lead| ["\n", "\r\n", "\\n"].map(|text| (lead, text))) {
        for engine in [STANDARD, URL_SAFE] {
            let text = wrapped(&engine.encode(format!("{}{PASSWORD}\n", "x".repeat(lead))), 76, line_break);
            let found = secrets(&redactor, &text).concat().replace(line_break, "");
            assert!(found.len() >= PASSWORD.len() * 4 / 3 - 1, "{text:?} gave {found:?}");
            assert_eq!(streamed(&redactor, text.as_bytes(), 1), redactor.text(&text).as_bytes());
        }
    }
}

#[test]
fn a_known_value_is_found_in_hex_urls_and_json() {
    let redactor = knowing(&[PASSWORD]);
    let bytes: Vec<_> = PASSWORD.bytes().map(|byte| format!("{byte:02x}")).collect();
    for spelling in [
        PASSWORD,
        &hex::encode_upper(PASSWORD),
        &wrapped(&hex::encode(PASSWORD), 60, "\n"),
        &bytes.chunks(16).map(|line| line.join(" ")).collect::<Vec<_>>().join("\n "),
        &format!("%{}", bytes.join("%")),
        "c0rrect%2Fhorse%20%22battery%22%2Bstaple%3F",
        "c0rrect/horse%20%22battery%22%2Bstaple%3F",
        "c0rrect%2fhorse+%22battery%22%2bstaple%3f",
        r#"c0rrect/horse \"battery\"+staple?"#,
    ] {
        assert_eq!(secrets(&redactor, &format!("<{spelling}>")), [spelling]);
    }
}

#[test]
fn overlapping_values_leave_nothing_showing() {
    assert_eq!(secrets(&knowing(&["alpha-1234", "1234-omega"]), "<alpha-1234-omega>"), ["alpha-1234-omega"]);
}

#[test]
fn a_placeholder_depends_on_the_value_and_the_salt_alone() {
    let redacted = |salt| knowing(&["hunter22"]).salted(salt).text("hunter22").into_inner();
    assert_eq!(redacted([1; 32]), redacted([1; 32]));
    assert_ne!(redacted([1; 32]), redacted([2; 32]));
    let text = format!("<{} {}>", redacted([1; 32]), stand_in(&[0; 32], b"x"));
    assert_eq!(substitutes(text.as_bytes()), [1..32, 33..68]);
}

#[test]
fn a_stream_passes_finished_lines_at_once_and_holds_a_bounded_amount() {
    let redactor = knowing(&["aaaaaaaa"]);
    let (mut stream, mut out) = (redactor.stream(), Vec::new());
    stream.push(b"one line\n\xff\xfe\n", &mut out);
    assert_eq!(out, b"one line\n\xff\xfe\n");
    for start in ["aaaaaaaa", "ghp_", "://", "-----BEGIN PRIVATE KEY-----"] {
        let (mut stream, mut out) = (redactor.stream(), Vec::new());
        stream.push(start.as_bytes(), &mut out);
        let filler = if start.starts_with('a') { b'a' } else { b'Q' };
        (0..3).for_each(|_| stream.push(&[filler; 1 << 16], &mut out));
        assert!(!out.is_empty(), "{start}");
    }
}

#[test]
fn a_screen_lets_no_byte_of_a_secret_through() {
    let redactor = knowing(&[PASSWORD]);
    let text = format!("harmless {PASSWORD} tail");
    let (mut screen, mut sent) = (redactor.screen(), Vec::new());
    let leak = text.bytes().find_map(|byte| screen.push(&[byte]).map(|safe| sent.extend(safe)).err());
    assert_eq!((leak, &sent[..]), (Some(Leak { name: "DB_PASSWORD".into() }), &b"harmless "[..]));

    let mut screen = redactor.screen().except(|_, secret| secret == PASSWORD.as_bytes());
    let sent = screen.push(text.as_bytes()).unwrap().to_vec();
    assert_eq!([&sent, screen.finish().unwrap()].concat(), text.as_bytes());
}

#[test]
fn a_value_is_redacted_throughout_and_keeps_its_type() {
    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    enum Event {
        ToolResult { text: String, extra: serde_json::Value },
    }
    let event =
        |text: &str| Event::ToolResult { text: text.into(), extra: serde_json::json!({ text: [text, 1] }) };
    let redactor = knowing(&["hunter22", "ToolResult"]);
    assert_eq!(*redactor.value(event("a hunter22")), event(&redactor.text("a hunter22")));
}

#[test]
fn a_token_that_touches_other_secrets_is_replaced_wherever_the_input_is_split() {
    let redactor = knowing(&["hunter22"]);
    for (template, count) in [("{d10}:AA{w33}hunter22", 2), ("cio{a32}-ATBB{a32}hunter22", 3)] {
        let text = sample(template);
        for size in 1..=text.len() {
            assert_eq!(
                substitutes(&streamed(&redactor, text.as_bytes(), size)).len(),
                count,
                "{template}, {size}"
            );
        }
    }
}

fn mixtures() -> impl Strategy<Value = Vec<u8>> {
    let token = prop::sample::select(SAMPLES).prop_map(|(_, template)| sample(&template.replace('|', "")));
    let known =
        [PASSWORD.into(), STANDARD.encode(PASSWORD), "hunter22".into(), private_key("PRIVATE KEY", "\n")];
    let glue = ["", " ", "\n", "-", "_", "x", "://", ":", "@", ".", "\\n", "[REDACTED:"].map(String::from);
    let text = prop_oneof![token, prop::sample::select(known.to_vec()), prop::sample::select(glue.to_vec())];
    let part =
        prop_oneof![6 => text.prop_map(String::into_bytes), 1 => prop::collection::vec(any::<u8>(), 0..6)];
    prop::collection::vec(part, 0..7).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn redaction_is_idempotent_however_the_input_is_split(bytes in mixtures(), size in 1..90_usize) {
        static REDACTOR: std::sync::LazyLock<Redactor> = std::sync::LazyLock::new(|| knowing(&[PASSWORD, "hunter22"]));
        let whole = streamed(&REDACTOR, &bytes, bytes.len().max(1));
        let show = |bytes: &[u8]| bytes.escape_ascii().to_string();
        prop_assert_eq!(show(&streamed(&REDACTOR, &bytes, size)), show(&whole), "{}", show(&bytes));
        prop_assert_eq!(show(&streamed(&REDACTOR, &whole, size)), show(&whole), "{}", show(&bytes));
        prop_assert!(!show(&whole).contains("hunter22"));
    }
}
