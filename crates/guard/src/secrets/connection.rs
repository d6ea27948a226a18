//! Where a password can lie inside a longer value: a connection string, a URL or a list of options.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use super::classify::Dollar;

/// How far one pair's value is followed, which bounds the work on a file made of nothing but names.
const MAX_VALUE: usize = 4096;

/// One `name=value` among several.
pub(super) struct Pair<'a> {
    pub(super) name: &'a [u8],
    pub(super) value: Range<usize>,
}

/// The pairs in `text`, as ADO.NET, ODBC, JDBC, libpq, a URL's query or JSON writes them. They may overlap.
pub(super) fn pairs(text: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    memchr::memchr2_iter(b'=', b':', text).filter_map(|sign| {
        let before = text[..sign].trim_ascii_end();
        let before = match text[sign] {
            b':' => before.strip_suffix(b"\\\"").or(before.strip_suffix(b"\""))?,
            _ => before,
        };
        let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let (lead, name) = before.split_at(before.len() - before.iter().rev().take_while(in_name).count());
        // A line of its own is read as a setting of its own. The others end base64 or a pattern such as `*.key`.
        if name.is_empty() || matches!(lead.last(), Some(b'\n' | b'\r' | b'/' | b'+' | b'*')) {
            return None;
        }
        let start = sign + 1 + text[sign + 1..].iter().take_while(|&&byte| byte == b' ').count();
        let text = &text[..text.len().min(start + MAX_VALUE)];
        let bare = || (text[sign] == b'=').then(|| bare(text, start, separator(lead, &text[start..])));
        Some(Pair { name, value: quoted(text, start).or_else(bare)? })
    })
}

/// What parts this pair from the next: the same as parts it from the one before, or else what others follow.
fn separator(lead: &[u8], rest: &[u8]) -> u8 {
    match lead.trim_ascii_end().last() {
        Some(b'?' | b'&') => b'&',
        Some(b';' | b':') => b';',
        Some(b',') => b',',
        Some(b'(') => b')',
        // ADO.NET's names may be several words.
        Some(_) if lead.iter().rfind(|byte| b";=".contains(byte)) == Some(&b';') => b';',
        Some(_) => b' ',
        None => {
            let has_more = |&byte: &u8| memchr(byte, rest).is_some_and(|at| rest[at..].contains(&b'='));
            b";&, ".iter().copied().find(has_more).unwrap_or(b';')
        }
    }
}

fn bare(text: &[u8], start: usize, separator: u8) -> Range<usize> {
    let rest = &text[start..];
    let own = &rest[..memchr::memchr3(separator, b'\n', b'\r', rest).unwrap_or(rest.len())];
    start..start + own.trim_ascii_end().len()
}

/// A closing mark that is doubled, or in libpq and JSON follows a backslash, is part of the value.
fn quoted(text: &[u8], start: usize) -> Option<Range<usize>> {
    const MARKS: [(&[u8], &[u8]); 4] = [(b"\\\"", b"\\\""), (b"\"", b"\""), (b"'", b"'"), (b"{", b"}")];
    let (open, close) = MARKS.into_iter().find(|(open, _)| text[start..].starts_with(open))?;
    let mut at = start + open.len();
    loop {
        at += memchr::memchr2(close[0], b'\\', text.get(at..)?)?;
        match text[at..].strip_prefix(close) {
            Some(after) if after.starts_with(close) => at += 2 * close.len(),
            Some([next, ..]) if !next.is_ascii_whitespace() && !b";&,)}]\"'".contains(next) => return None,
            Some(_) => return Some(start + open.len()..at),
            None if close != b"}" => at += 2,
            None => at += 1,
        }
    }
}

/// The password in `user:password@address`, where that is no well-formed URL: Go's and Oracle's forms, and
/// passwords that were left unescaped.
pub(super) fn login_password(text: &[u8], dollar: Dollar) -> Option<Range<usize>> {
    if let Some(login) =
        [b"jdbc:oracle:thin:".as_slice(), b"jdbc:oracle:oci:"].iter().find_map(|own| text.strip_prefix(*own))
    {
        let (start, at) = (text.len() - login.len(), memrchr(b'@', login)?);
        return Some(start + memchr(b'/', &login[..at])? + 1..start + at);
    }
    let colon = memchr(b':', text)?;
    let has_scheme = text[colon..].starts_with(b"://");
    let user = if has_scheme { colon + 3 } else { 0 };
    let start = user + memchr(b':', &text[user..])? + 1;
    if !text[user..start - 1].iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@%${}".contains(byte)) {
        return None;
    }
    let rest = &text[start..];
    let network = ["@tcp(", "@tcp4(", "@tcp6(", "@unix(", "@cloudsql(", "@("];
    let len = match network.iter().find_map(|own| memmem::rfind(rest, own.as_bytes())) {
        Some(len) => len,
        None if starts_with_port(rest) || rest.iter().any(u8::is_ascii_whitespace) => return None,
        None => {
            // With no scheme, a slash makes it a list of paths, such as `.:/opt/node@22/bin`.
            let end = memchr(b'/', rest).filter(|_| !has_scheme).unwrap_or(rest.len());
            memchr::memchr_iter(b'@', &rest[..end]).find(|&at| is_address(&rest[at + 1..], has_scheme))?
        }
    };
    // The redactor reads well-formed URLs, and takes samples and `$NAME` for no passwords.
    let is_well_formed = has_scheme && !rest[..len].iter().any(|byte| b"/?\"'`<>[]{}\\|".contains(byte));
    (!is_well_formed || dollar == Dollar::Literal && rest.starts_with(b"$")).then_some(start..start + len)
}

fn starts_with_port(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (1..=5).contains(&digits) && text.get(digits).is_none_or(|byte| b"/?,;".contains(byte))
}

/// With no scheme, a port or a database must follow the host, or `mailto:me@host` would count.
fn is_address(text: &[u8], has_scheme: bool) -> bool {
    let host = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte)).count();
    match &text[host..] {
        [b':', port @ ..] => starts_with_port(port),
        [b'/', ..] => true,
        [] | [b'?', ..] => has_scheme,
        _ => false,
    }
}

/// The key in `https://host/v3/key`, as providers of blockchain nodes hand it out.
pub(super) fn path_key(text: &[u8]) -> Option<Range<usize>> {
    let mut segments = text.rsplit(|&byte| byte == b'/');
    let (key, version) = (segments.next()?, segments.next()?);
    (memmem::find(text, b"://").is_some() && matches!(version, [b'v', b'0'..=b'9']))
        .then_some(text.len() - key.len()..text.len())
}
