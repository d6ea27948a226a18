//! A file as a model sees it: UTF-8 lines that end in LF, with placeholders for secrets. Text goes back
//! in the file's own form, and each line that did not change keeps its bytes.

use std::collections::HashMap;
use std::ops::Range;

use coldframe_floor::redact::{self, Redactor};
use coldframe_floor::spliced::spliced;
use encoding_rs::WINDOWS_1252;

use super::FileError;

pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Document<'a> {
    bom: &'a [u8],
    body: &'a [u8],
    /// Where each secret lies in the body, and its placeholder.
    secrets: Vec<(Range<usize>, String)>,
}

pub(super) struct Line<'a> {
    /// Its numbers in the file. There are several where a secret spans lines.
    pub(super) numbers: Range<usize>,
    pub(super) text: String,
    bytes: &'a [u8],
    /// Not UTF-8, and so read as Latin-1, which gives every byte a character.
    legacy: bool,
}

impl<'a> Document<'a> {
    pub(super) fn new(bytes: &'a [u8], redactor: &Redactor) -> Self {
        let (bom, body) = bytes.split_at(if bytes.starts_with(BOM) { BOM.len() } else { 0 });
        let with_placeholder = |found: redact::Found<'_>| {
            (found.range.clone(), redactor.placeholder(found.name, &body[found.range]))
        };
        Self { bom, body, secrets: redactor.find(body).into_iter().map(with_placeholder).collect() }
    }

    pub(super) fn line_count(&self) -> usize {
        memchr::memchr_iter(b'\n', self.body).count()
            + usize::from(self.body.last().is_some_and(|&b| b != b'\n'))
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        let (mut start, mut number, mut secrets) = (0, 1, self.secrets.iter().peekable());
        let line_end =
            |from| memchr::memchr(b'\n', &self.body[from..]).map_or(self.body.len(), |len| from + len + 1);
        std::iter::from_fn(move || {
            let (mut end, mut inside) = (Some(line_end(start)).filter(|&end| end > start)?, Vec::new());
            while let Some((range, placeholder)) = secrets.next_if(|(range, _)| range.start < end) {
                inside.push((range.start - start..range.end - start, placeholder));
                end = line_end(range.end);
            }
            let bytes = &self.body[start..end];
            let numbers = number..number + 1 + memchr::memchr_iter(b'\n', &bytes[..bytes.len() - 1]).count();
            let (mut text, legacy) = match String::from_utf8(spliced(bytes, inside)) {
                Ok(text) => (text, false),
                Err(error) => {
                    (WINDOWS_1252.decode_without_bom_handling(error.as_bytes()).0.into_owned(), true)
                }
            };
            if text.ends_with("\r\n") {
                text.remove(text.len() - 2);
            }
            (start, number) = (end, numbers.end);
            Some(Line { numbers, text, bytes, legacy })
        })
    }

    pub(super) fn text(&self) -> String {
        self.lines().map(|line| line.text).collect()
    }

    /// The bytes of this file once its text is `text`, with its own secrets restored.
    pub(super) fn with_text(&self, text: &str) -> Result<Vec<u8>, FileError> {
        let old: Vec<_> = self.lines().collect();
        // A mark in the text repeats the file's own, unless the file really has two.
        let repeats_mark = !self.bom.is_empty() && !self.body.starts_with(BOM);
        let text = text.strip_prefix('\u{feff}').filter(|_| repeats_mark).unwrap_or(text);
        let new: Vec<_> = text.split_inclusive('\n').collect();
        let head = old.iter().zip(&new).take_while(|(old, new)| old.text == **new).count();
        let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = ends.take_while(|(old, new)| old.text == **new).count();
        let replaced = &old[head..old.len() - tail];

        // A new line takes its form from the lines that it replaces, else from the nearest that show one.
        let nearest = || replaced.iter().chain(old[..head].iter().rev()).chain(&old[old.len() - tail..]);
        let crlf =
            nearest().find(|line| line.bytes.ends_with(b"\n")).is_some_and(|l| l.bytes.ends_with(b"\r\n"));
        let legacy = nearest().find(|line| !line.text.is_ascii()).is_some_and(|line| line.legacy);
        // Elsewhere a CR before the LF is the model's own CRLF, and is not doubled.
        let keeps_cr = replaced.iter().any(|line| line.bytes.ends_with(b"\r\r\n"));
        let moved: HashMap<_, _> = replaced.iter().map(|line| (line.text.as_str(), line.bytes)).collect();

        let mut bytes = self.bom.to_vec();
        bytes.extend(old[..head].iter().flat_map(|line| line.bytes));
        for line in &new[head..new.len() - tail] {
            match moved.get(line) {
                Some(own) => bytes.extend_from_slice(own),
                None => bytes.extend(self.restored(&encoded(
                    line,
                    crlf && (keeps_cr || !line.ends_with("\r\n")),
                    legacy,
                )?)),
            }
        }
        bytes.extend(old[old.len() - tail..].iter().flat_map(|line| line.bytes));
        Ok(bytes)
    }

    fn restored(&self, line: &[u8]) -> Vec<u8> {
        let own = redact::substitutes(line).into_iter().filter_map(|range| {
            let (secret, _) = self.secrets.iter().find(|(_, own)| own.as_bytes() == &line[range.clone()])?;
            Some((range, &self.body[secret.clone()]))
        });
        spliced(line, own)
    }
}

fn encoded(line: &str, crlf: bool, legacy: bool) -> Result<Vec<u8>, FileError> {
    let bare = line.strip_suffix('\n').filter(|_| crlf);
    let line = bare.map_or(line.to_owned(), |bare| format!("{bare}\r\n"));
    if !legacy {
        return Ok(line.into_bytes());
    }
    match line.chars().find(|c| WINDOWS_1252.encode(&c.to_string()).2) {
        Some(character) => Err(FileError::NotLatin1(character)),
        None => Ok(WINDOWS_1252.encode(&line).0.into_owned()),
    }
}
