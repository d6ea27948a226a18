//! Reads git's configuration exactly as git does, keeping where each setting lies.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// `section.name` or `section.subsection.name`, with the section and the name in lower case.
    pub key: Vec<u8>,
    /// `None` for a bare name, which means true.
    pub value: Option<Vec<u8>>,
    /// The section header that it falls under.
    pub header: Range<usize>,
    /// From its name to the end of its last line.
    pub span: Range<usize>,
}

impl Setting {
    /// The section and the name.
    pub fn ends(&self) -> (&[u8], &[u8]) {
        let mut parts = self.key.split(|&byte| byte == b'.');
        (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default())
    }

    pub fn boolean(&self) -> Option<bool> {
        let Some(value) = &self.value else { return Some(true) };
        match &value.to_ascii_lowercase()[..] {
            b"true" | b"yes" | b"on" | b"1" => Some(true),
            b"false" | b"no" | b"off" | b"0" | b"" => Some(false),
            _ => None,
        }
    }
}

/// `None` if git would reject the file.
pub fn parse(bytes: &[u8]) -> Option<Vec<Setting>> {
    if bytes.contains(&0) {
        // git reads on past a NUL but cuts keys and values at it, so one key can pass for another.
        return None;
    }
    let mut reader = Reader { bytes, at: if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 } };
    let (mut settings, mut section, mut header) = (Vec::new(), Vec::new(), 0..0);
    while reader.at < bytes.len() {
        let start = reader.at;
        match reader.next() {
            byte if is_space(byte) => {}
            b'#' | b';' => while reader.next() != b'\n' {},
            b'[' => {
                section = reader.section()?;
                header = start..reader.at;
            }
            first if first.is_ascii_alphabetic() => {
                let mut key = [&section[..], &[first.to_ascii_lowercase()]].concat();
                let value = reader.assignment(&mut key)?;
                settings.push(Setting { key, value, header: header.clone(), span: start..reader.at });
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// CRLF and the end of the file both read as a line feed.
    fn next(&mut self) -> u8 {
        let (byte, len) = match self.bytes[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.at += len;
        byte
    }

    /// The prefix that a header gives its keys, with the final dot.
    fn section(&mut self) -> Option<Vec<u8>> {
        let mut prefix = Vec::new();
        loop {
            match self.next() {
                b']' if !prefix.is_empty() => break,
                b' ' | b'\t' | b'\r' => {
                    prefix.push(b'.');
                    self.subsection(&mut prefix)?;
                    break;
                }
                byte if in_name(byte) || byte == b'.' => prefix.push(byte.to_ascii_lowercase()),
                _ => return None,
            }
        }
        prefix.push(b'.');
        Some(prefix)
    }

    fn subsection(&mut self, prefix: &mut Vec<u8>) -> Option<()> {
        std::iter::repeat_with(|| self.next())
            .find(|byte| !b" \t\r".contains(byte))
            .filter(|&b| b == b'"')?;
        loop {
            let byte = match self.next() {
                b'"' => return (self.next() == b']').then_some(()),
                b'\\' => self.next(),
                byte => byte,
            };
            prefix.push(Some(byte).filter(|&byte| byte != b'\n')?);
        }
    }

    /// Reads the rest of the name into `key`, then the value if there is one.
    fn assignment(&mut self, key: &mut Vec<u8>) -> Option<Option<Vec<u8>>> {
        let mut byte = self.next();
        while in_name(byte) {
            key.push(byte.to_ascii_lowercase());
            byte = self.next();
        }
        while matches!(byte, b' ' | b'\t') {
            byte = self.next();
        }
        match byte {
            b'\n' => Some(None),
            b'=' => self.value().map(Some),
            _ => None,
        }
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let (mut value, mut kept, mut quoted, mut comment) = (Vec::new(), 0, false, false);
        loop {
            match self.next() {
                b'\n' => {
                    value.truncate(kept);
                    return (!quoted).then_some(value);
                }
                _ if comment => continue,
                byte if is_space(byte) && !quoted => {
                    value.extend((!value.is_empty()).then_some(byte));
                    continue;
                }
                b'#' | b';' if !quoted => {
                    comment = true;
                    continue;
                }
                b'"' => quoted = !quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    b'n' => value.push(b'\n'),
                    byte @ (b'\\' | b'"') => value.push(byte),
                    _ => return None,
                },
                byte => value.push(byte),
            }
            kept = value.len();
        }
    }
}
