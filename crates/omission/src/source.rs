//! A file's text, in the one form that every rule sees.

use std::ops::Range;

/// Line ends are `\n` and there is no BOM.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    // U+FFFD would split a Latin-1 identifier in two; an underscore keeps it whole.
    text.replace("\r\n", "\n").replace('\u{fffd}', "_")
}

/// Maps byte offsets to lines, which count from zero here.
pub(crate) struct Lines<'a> {
    pub(crate) text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let after_newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        Self { text, starts: std::iter::once(0).chain(after_newlines).collect() }
    }

    pub(crate) fn number(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    /// The line's bytes, without its newline.
    pub(crate) fn range(&self, line: usize) -> Range<usize> {
        self.starts[line]..self.starts.get(line + 1).map_or(self.text.len(), |next| next - 1)
    }

    /// The text between the start of a line and `offset`.
    pub(crate) fn before(&self, offset: usize) -> &'a str {
        &self.text[self.starts[self.number(offset)]..offset]
    }
}

pub(crate) fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_word_char(character)).filter(|word| !word.is_empty())
}
