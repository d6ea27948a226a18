//! Finds the secrets in a file of settings, by position, so that every other byte can stay.
//!
//! One lenient reading serves dotenv files, shell start-up files, INI, TOML, YAML and Maven's XML.

use std::ops::Range;
use std::path::Path;

use coldframe_floor::redact;

use super::classify::{self, Dollar};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) name: String,
    pub(super) range: Range<usize>,
}

/// What backticks do in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Backticks {
    Quote,
    RunCommand,
}

impl Backticks {
    /// Start-up files are often links into a folder of dotfiles, where their names vary.
    pub(super) fn of(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_shells = !name.starts_with(".env.")
            && ["envrc", "shrc", "zshenv", "profile"].iter().any(|part| name.contains(part));
        if is_shells { Self::RunCommand } else { Self::Quote }
    }
}

/// The secrets in `bytes`, in order. `is_bound` says whether policy names a variable as a secret.
pub(super) fn spans(bytes: &[u8], backticks: Backticks, is_bound: impl Fn(&str) -> bool) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut at = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    while at < bytes.len() {
        let mut next = line_end(bytes, at);
        if let Some((name, value)) = assignment(bytes, at, next)
            && let Some(dollar) = dollar(bytes[value.start - 1], &bytes[value.clone()], backticks)
        {
            let text = variable(name);
            let parts = classify::secret_parts(name, &bytes[value.clone()], dollar, is_bound(&text));
            // A stray quote in a plain value must not swallow the settings after it.
            if parts.first() == Some(&(0..value.len())) {
                next = line_end(bytes, value.end);
            }
            let place = |part: Range<usize>| value.start + part.start..value.start + part.end;
            spans.extend(parts.into_iter().map(|part| Span { name: text.clone(), range: place(part) }));
        }
        at = next + 1;
    }
    let anywhere = redact::find_formats(bytes).into_iter();
    spans.extend(anywhere.map(|found| Span { name: found.name.into(), range: found.range }));
    spans.sort_by_key(|span| span.range.start);
    spans.dedup_by(|later, earlier| classify::absorb(&mut earlier.range, &later.range));
    spans
}

/// How to read a value that comes after the byte `opening`. `None` if it is a command.
fn dollar(opening: u8, value: &[u8], backticks: Backticks) -> Option<Dollar> {
    match (opening, backticks) {
        (b'\'', _) | (b'`', Backticks::Quote) => Some(Dollar::Literal),
        (_, Backticks::RunCommand) if opening == b'`' || value.starts_with(b"`") => None,
        _ => Some(Dollar::Expands),
    }
}

/// The name as policy would write it: `//host/:_authToken` is `_authToken`, and `index-url` is `index_url`.
fn variable(name: &[u8]) -> String {
    let last = name.rsplit(|&byte| byte == b':').next().unwrap_or(name);
    last.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' }).collect()
}

fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr::memchr3(b'\n', b'\r', 0, &bytes[from..]).map_or(bytes.len(), |len| from + len)
}

/// The name on the line `start..end`, and where its value lies. A setting that was commented out counts.
fn assignment(bytes: &[u8], start: usize, end: usize) -> Option<(&[u8], Range<usize>)> {
    let line = &bytes[start..end];
    let mut line = &line[line.iter().position(|byte| !b" \t#;".contains(byte))?..];
    if let Some(element) = line.strip_prefix(b"<") {
        let name = &element[..memchr::memchr(b'>', element)?];
        let value = end - element.len() + name.len() + 1;
        return Some((name, value..value + memchr::memchr(b'<', &bytes[value..end])?));
    }
    for keyword in ["// ", "export ", "export\t", "declare -x ", "readonly "] {
        line = line.strip_prefix(keyword.as_bytes()).unwrap_or(line).trim_ascii_start();
    }
    let (name, rest) = split_name(line)?;
    let rest = rest.trim_ascii_start();
    Some((name, value(bytes, end - rest.len(), end)))
}

fn split_name(line: &[u8]) -> Option<(&[u8], &[u8])> {
    if let Some(fish) =
        ["set -x ", "set -gx ", "set -Ux "].iter().find_map(|set| line.strip_prefix(set.as_bytes()))
    {
        return Some(fish.split_at(memchr::memchr(b' ', fish)?));
    }
    let (name, rest) = line.split_at(line.iter().position(|byte| b"= \t".contains(byte))?);
    let value = rest.trim_ascii_start().strip_prefix(b"=");
    name.strip_suffix(b":").map(|name| (name, rest)).or(value.map(|value| (name, value)))
}

/// Inside the quotes, which may span lines; else up to a comment or the end of the line.
fn value(bytes: &[u8], start: usize, end: usize) -> Range<usize> {
    if let Some(&quote @ (b'"' | b'\'' | b'`')) = bytes[..end].get(start) {
        let mut escaped = false;
        let closing = bytes[start + 1..].iter().position(|&byte| {
            let closes = byte == quote && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        if let Some(close) = closing.map(|len| start + 1 + len)
            && let [] | [b'#' | b';' | b',', ..] = bytes[close + 1..line_end(bytes, close)].trim_ascii()
        {
            return start + 1..close;
        }
    }
    let line = &bytes[start..end];
    let comment = line.windows(2).position(|pair| pair[0].is_ascii_whitespace() && pair[1] == b'#');
    let only_comment = line.starts_with(b"# ");
    start..start + if only_comment { 0 } else { line[..comment.unwrap_or(line.len())].trim_ascii_end().len() }
}
