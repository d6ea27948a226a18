//! Tells a secret from a plain setting, by its name and its value.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use coldframe_floor::redact;

/// A name that ends in one of these, even within a word (`PGPASSWORD`, `_authToken`), holds a secret.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "secret", "secrets", "token", "password", "passwd", "passphrase", "credential", "credentials", "apikey",
    "accesskey", "privatekey", "secretkey", "authident",
];
/// These count only as a whole last word.
const SECRET_WORDS: &[&str] = &["pass", "pw", "pat", "auth", "authorization", "salt", "cookie", "mnemonic"];
/// A name that ends in `key` holds a secret, unless one of these comes before it.
#[rustfmt::skip]
const PLAIN_KEYS: &[&str] = &[
    "sort", "partition", "primary", "foreign", "range", "cache", "object", "project", "routing", "prefix", "site",
];
/// `key` after one of these names a secret anywhere in the name.
const KINDS_OF_KEY: &[&str] =
    &["api", "access", "secret", "private", "encryption", "master", "signing", "license", "auth", "app"];
/// A name that ends in one of these describes a secret without holding it.
#[rustfmt::skip]
const PLAIN_ENDINGS: &[&str] = &[
    "file", "path", "dir", "home", "url", "uri", "endpoint", "host", "port", "sock", "id", "ids", "name",
    "type", "ttl", "expiry", "expires", "expiration", "in", "lifetime", "timeout", "seconds", "minutes",
    "hours", "days", "length", "limit", "size", "count", "enabled", "required", "header", "prefix",
    "algorithm", "method", "provider", "providers", "backend", "region", "arn", "version", "mode", "scope",
    "issuer", "audience", "user", "username", "email", "command", "helper", "sha", "hash", "commit", "digest",
];
const PLAIN_VALUES: &[&str] =
    &["true", "false", "yes", "no", "on", "off", "none", "null", "nil", "auto", "always", "never"];

/// The parts of `value` to replace. `bound` says that policy names this variable as a secret.
pub(super) fn secret_parts(name: &[u8], value: &[u8], bound: bool) -> Vec<Range<usize>> {
    if value.is_empty() {
        return Vec::new();
    }
    let replaced = memchr::memmem::find(value, redact::STAND_IN_PREFIX.as_bytes()).is_some();
    if !replaced && (bound || is_secret(name, value)) {
        return std::iter::once(0..value.len()).collect();
    }
    redact::find_formats(value).into_iter().map(|found| found.range).collect()
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let Some((&last, before)) = words.split_last() else { return false };
    let is_public = words.iter().any(|word| ["public", "publishable", "pub"].contains(word));
    if PLAIN_ENDINGS.contains(&last) || name.starts_with("git_config_key_") || is_public && last == "key" {
        return false;
    }
    let named = words.iter().any(|word| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || words.windows(2).any(|pair| KINDS_OF_KEY.contains(&pair[0]) && pair[1].starts_with("key"))
        || SECRET_WORDS.contains(&last)
        || last == "pwd" && !before.is_empty()
        || last == "key" && before.last().is_none_or(|kind| !PLAIN_KEYS.contains(kind));
    if named { !is_plain(value) } else { looks_generated(value) }
}

fn is_plain(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    match value {
        [b'$', b'{', .., b'}'] | [b'$', b'(', ..] | [b'`', ..] => true,
        [b'$', name @ ..] => is_variable(name.split(|&byte| byte == b'/').next().unwrap_or(name)),
        [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] => true,
        [b'/', ..] => Path::new(OsStr::from_bytes(value)).exists(),
        _ => {
            value.len() < 4 && value.iter().all(u8::is_ascii_digit)
                || PLAIN_VALUES.iter().any(|plain| value.eq_ignore_ascii_case(plain.as_bytes()))
        }
    }
}

/// Long, unbroken and an even mix of capitals, small letters and digits: no hash, UUID or name is.
fn looks_generated(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    value.len() >= 24
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+=_-".contains(byte))
        && count(u8::is_ascii_uppercase) * 5 >= value.len()
        && count(u8::is_ascii_lowercase) * 5 >= value.len()
        && count(u8::is_ascii_digit) >= 2
}

/// Whether finding `value` in a text means finding the secret. A password such as `postgres` gets a
/// stand-in, but replacing that word everywhere would wreck the text and give the password away.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_number = value.len() < 10 && value.bytes().all(|byte| byte.is_ascii_digit());
    !is_word && !is_number
}
