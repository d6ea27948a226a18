//! Whether finding a value in a text means finding the secret. A password such as `postgres` or `my_app` gets a
//! stand-in, but replacing that word everywhere would wreck the text and give the password away.

use std::path::Path;

use super::name::words;

/// Longer runs of letters are seldom words.
const MAX_WORD: usize = 15;
/// The words that code names its secret fields with.
#[rustfmt::skip]
const FIELD_WORDS: &[&str] = &[
    "access", "api", "app", "auth", "client", "csrf", "db", "id", "jwt", "key", "pass", "password", "private", "public",
    "refresh", "secret", "session", "token", "user",
];

pub(super) fn is_distinctive(value: &str) -> bool {
    !is_name_or_number(value) || calls_itself_secret(value)
}

pub(super) fn is_name_or_number(value: &str) -> bool {
    value.len() < 10 && value.bytes().all(|byte| byte.is_ascii_digit()) || reads_as_name(value)
}

/// `top-secret` and `made-up-key` do. `secret_key` is only what code calls the field.
fn calls_itself_secret(value: &str) -> bool {
    let words: Vec<_> = words(value).map(str::to_ascii_lowercase).collect();
    let says_secret = |word: &String| {
        word == "key"
            || word == "pass"
            || ["secret", "token", "password"].iter().any(|end| word.ends_with(end))
    };
    words.iter().any(says_secret) && !words.iter().all(|word| FIELD_WORDS.contains(&word.as_str()))
}

/// Up to three words, joined as in a path or an identifier. Passphrases have more, and generated text has more digits.
fn reads_as_name(value: &str) -> bool {
    let is_separator = |byte: u8| b"_-./".contains(&byte);
    let count = words(value).count();
    let is_few = match value.bytes().any(is_separator) {
        true => count <= 2 || count == 3 && (value.len() <= 16 || !value.contains('-')),
        false => count <= 3 && words(value).all(|word| word.len() > 1),
    };
    // `oauth2_proxy` is a name, and `hunter2` a password.
    let max_digits = usize::from(value.bytes().any(is_separator));
    is_few
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || is_separator(byte))
        && value.bytes().filter(u8::is_ascii_digit).count() <= max_digits
        && words(value).all(|word| word.len() <= MAX_WORD)
}

/// Whether `value` is the name of the project in `folder`, or of one of its packages, which any listing shows.
pub(super) fn names_a_folder(value: &str, folder: &Path) -> bool {
    !value.contains('/')
        && (folder.iter().any(|part| part == value)
            || folder.join(value).is_dir()
            || folder.join("src").join(value).is_dir())
}
