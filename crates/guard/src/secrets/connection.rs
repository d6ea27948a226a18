//! Where a password can lie inside a longer value: a connection string, a URL or a list of options.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::classify::Dollar;

/// How far one pair's value is followed, which bounds the work on a file made of nothing but names.
const MAX_VALUE: usize = 4096;
const MAX_PLACEHOLDER: usize = 64;
/// Schemes whose path is at most the name of a database or a queue.
#[rustfmt::skip]
const SERVICES: &[&str] = &[
    "amqp", "clickhouse", "mariadb", "mongodb", "mqtt", "mssql", "mysql", "nats", "neo4j", "postgres", "redis", "smtp",
    "sqlserver",
];

/// One `name=value` among several.
pub(super) struct Pair<'a> {
    pub(super) name: &'a [u8],
    pub(super) value: Range<usize>,
}

/// The pairs in `text`, as ADO.NET, ODBC, JDBC, libpq, a URL's query or JSON writes them. They may overlap.
pub(super) fn pairs(text: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    let at_sign = move |sign: usize| {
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
        let values = quoted(text, start).or_else(bare).into_iter().chain(listed(text, start));
        Some(values.map(move |value| Pair { name, value }))
    };
    memchr::memchr2_iter(b'=', b':', text).filter_map(at_sign).flatten()
}

/// The strings of the JSON list at `start`, if there is one.
fn listed(text: &[u8], start: usize) -> impl Iterator<Item = Range<usize>> {
    let after = move |mark: &[u8], at: usize| {
        quoted(text, text.len() - text[at..].strip_prefix(mark)?.trim_ascii_start().len())
    };
    std::iter::successors(after(b"[", start), move |last| after(b"\",", last.end))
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
    let scheme = scheme(text);
    let has_scheme = scheme.is_some();
    let user = scheme.map_or(0, |scheme| scheme.len() + 3);
    let start = user + user_len(&text[user..])? + 1;
    let rest = &text[start..];
    let network = ["@tcp(", "@tcp4(", "@tcp6(", "@unix(", "@cloudsql(", "@("];
    let len = match network.iter().find_map(|own| memmem::rfind(rest, own.as_bytes())) {
        Some(len) => len,
        None => {
            // With no scheme, a slash makes it a list of paths, such as `.:/opt/node@22/bin`.
            let ends = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'/' && !has_scheme;
            let end = rest.iter().position(ends).unwrap_or(rest.len());
            let len = memchr_iter(b'@', &rest[..end]).find(|&at| is_address(&rest[at + 1..], has_scheme))?;
            // What seems a port and a path is a password if the scheme's paths never hold an `@`.
            let is_path =
                !scheme.is_some_and(is_service) || rest[..len].iter().any(|byte| b"?,;".contains(byte));
            (!starts_with_port(rest) || !is_path).then_some(len)?
        }
    };
    // The redactor reads well-formed URLs, and takes samples and `$NAME` for no passwords.
    let is_well_formed =
        has_scheme && !text[user..start + len].iter().any(|byte| b"/?\"'`<>[]{}\\|".contains(byte));
    (!is_well_formed || dollar == Dollar::Literal && rest.starts_with(b"$")).then_some(start..start + len)
}

/// What comes before `://`, if `text` starts as a URL does. JDBC's schemes hold a colon.
fn scheme(text: &[u8]) -> Option<&[u8]> {
    let colon = memchr_iter(b':', text).nth(usize::from(text.starts_with(b"jdbc:")))?;
    text[colon..].starts_with(b"://").then(|| &text[..colon])
}

fn is_service(scheme: &[u8]) -> bool {
    SERVICES.iter().any(|service| memmem::find(scheme, service.as_bytes()).is_some())
}

/// The length of the user name that `text` starts with, if a colon follows. Parts of it may be placeholders.
fn user_len(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match *text.get(at)? {
            b':' => return Some(at),
            byte if byte.is_ascii_alphanumeric() || b"_-.+@%$".contains(&byte) => 1,
            _ => placeholder_len(&text[at..])?,
        };
    }
}

/// The length of the `<name>`, `[name]` or `{name}` that `text` starts with.
fn placeholder_len(text: &[u8]) -> Option<usize> {
    let [_, close] = [b"<>", b"[]", b"{}"].into_iter().find(|marks| text.first() == Some(&marks[0]))?;
    Some(memchr(*close, &text[..text.len().min(MAX_PLACEHOLDER)])? + 1)
}

fn starts_with_port(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (1..=5).contains(&digits) && text.get(digits).is_none_or(|byte| b"/?,;".contains(byte))
}

/// With no scheme, a port or a database must follow the host, or `mailto:me@host` would count. With one, the host or
/// the port may be a placeholder.
fn is_address(text: &[u8], has_scheme: bool) -> bool {
    let host = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte)).count();
    match &text[host..] {
        [b':', b'<' | b'[' | b'{' | b'$', ..] => has_scheme,
        [b':', port @ ..] => starts_with_port(port),
        [b'/', ..] => true,
        [] | [b'?' | b'<' | b'[' | b'{' | b'$', ..] => has_scheme,
        _ => false,
    }
}

/// Where a URL may hold a key: as a user with no password, last in `/v3/key`, and anywhere in the path if the URL is a
/// webhook or otherwise `grants_access`.
pub(super) fn url_keys(text: &[u8], grants_access: bool) -> Vec<Range<usize>> {
    let Some(scheme) = scheme(text) else { return Vec::new() };
    let url = &text[..memchr::memchr2(b'?', b'#', text).unwrap_or(text.len())];
    let is_hook = grants_access || memmem::find(url, b"hook").is_some();
    let (mut keys, mut at, mut before) = (Vec::new(), scheme.len() + 3, None::<&[u8]>);
    for segment in url.get(at..).unwrap_or_default().split(|&byte| byte == b'/') {
        let end = at + segment.len();
        match before {
            None => keys.extend(memchr(b'@', segment).map(|len| at..at + len)),
            Some([b'v', b'0'..=b'9']) if end + 1 >= url.len() => keys.push(at..end),
            Some(_) if is_hook => keys.push(at..end),
            Some(_) => {}
        }
        (at, before) = (end + 1, Some(segment));
    }
    keys
}

/// The options of a command line that are written `--name value`.
pub(super) fn options(text: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    memmem::find_iter(text, b"--").filter(|&at| at == 0 || text[at - 1] == b' ').filter_map(|at| {
        let text = &text[..text.len().min(at + MAX_VALUE)];
        let name = &text[bare(text, at + 2, b' ')];
        let start = at + 2 + name.len() + 1;
        (!name.contains(&b'=') && text[start - 1..].starts_with(b" ") && *text.get(start)? != b'-')
            .then(|| Pair { name, value: quoted(text, start).unwrap_or_else(|| bare(text, start, b' ')) })
    })
}

/// The token after `Bearer`, unless that is a word in a sentence.
pub(super) fn bearer_token(text: &[u8]) -> Option<Range<usize>> {
    let start = memmem::find(text, b"Bearer ")? + b"Bearer ".len();
    let in_token = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(byte);
    let len = text[start..].iter().take_while(in_token).count();
    (len >= 16).then_some(start..start + len)
}
