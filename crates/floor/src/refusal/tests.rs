use std::process::Command;

use super::*;

const AWKWARD: &[&str] = &[
    "",
    "a b",
    "it's \"x\"",
    "$(echo no) `no` $HOME",
    "a\nb\n\n",
    "\n",
    "\\n%s\t\u{1b}[2J1",
    "~",
    "\u{202e}é",
    "*",
];

#[test]
fn a_quoted_word_reaches_any_shell_unchanged() {
    for shell in ["sh", "bash"] {
        for word in AWKWARD {
            let script = format!("printf '<%s>' {}", quote(word));
            assert!(!script.contains(char::is_control));
            let output = Command::new(shell).env_clear().args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("<{word}>"));
        }
    }
}

#[test]
fn the_text_form_is_three_lines_whatever_the_subject() {
    for subject in AWKWARD {
        let text = Refusal::new(Token::TimedOut, *subject, Level::Agent, Next::agent(*subject, *subject))
            .to_string();
        assert_eq!(text.split('\n').count(), 3);
        assert!(text.rsplit('\n').next().unwrap().starts_with("next: "));
    }
}

#[test]
fn a_grant_is_suggested_only_where_one_can_work() {
    let run = |refusal: Refusal| refusal.next().run().to_owned();
    let unsanctioned = Refusal::egress_unsanctioned("A.example", 443);
    assert_eq!(run(unsanctioned.for_agent()), "coldframe request host a.example");
    assert_eq!(run(unsanctioned), "coldframe allow host a.example");
    for beyond in [
        Refusal::private_address("a.example", 80, [169, 254, 169, 254].into()),
        Refusal::egress_unsanctioned("169.254.169.254", 80),
        Refusal::egress_unsanctioned("*.example", None),
        Refusal::secret_leak("a.example", "a private key"),
    ] {
        assert!(run(beyond).starts_with("coldframe request help "));
    }
}
