//! BERT's uncased WordPiece.

use std::collections::HashMap;

use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;

use crate::excerpt;

pub(super) const UNKNOWN: usize = 100;
const START: usize = 101;
const END: usize = 102;
const MAX_WORD_CHARS: usize = 100;

/// How much of each end of a long request is read, which bounds the cost of any request.
const END_BYTES: usize = 1024;
const HEAD_TOKENS: usize = 86;
const TAIL_TOKENS: usize = 40;

pub(crate) struct Tokenizer {
    ids: HashMap<String, usize>,
}

impl Tokenizer {
    /// `vocabulary` has one piece a line, in the order of their ids.
    pub(crate) fn new(vocabulary: &str) -> Self {
        let pieces: Vec<_> = vocabulary.lines().collect();
        Self { ids: pieces.into_iter().map(str::to_owned).zip(0..).collect() }
    }

    /// The encoder's input, between its start and end markers.
    pub(crate) fn encode(&self, text: &str) -> Vec<usize> {
        let (head, tail) = excerpt::ends(text.trim(), END_BYTES);
        let mut ids = vec![START];
        for word in
            [head].into_iter().chain(tail).map(normalise).collect::<Vec<_>>().join(" ").split_whitespace()
        {
            ids.extend(self.pieces(word).unwrap_or_else(|| vec![UNKNOWN]));
        }
        if ids.len() > 1 + HEAD_TOKENS + TAIL_TOKENS {
            ids.drain(1 + HEAD_TOKENS..ids.len() - TAIL_TOKENS);
        }
        ids.push(END);
        ids
    }

    fn pieces(&self, word: &str) -> Option<Vec<usize>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let (mut ids, mut rest, mut marker) = (Vec::new(), word.to_owned(), 0);
        while rest.len() > marker {
            let mut ends = (marker + 1..=rest.len()).rev();
            let (end, &id) = ends.find_map(|end| Some((end, self.ids.get(rest.get(..end)?)?)))?;
            ids.push(id);
            rest.replace_range(..end, "##");
            marker = 2;
        }
        Some(ids)
    }
}

/// Lower case without accents, and with spaces around each character that is a word by itself.
fn normalise(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for character in text.nfd().flat_map(char::to_lowercase) {
        match get_general_category(character) {
            _ if character.is_whitespace() => normal.push(' '),
            Category::Control | Category::Format | Category::PrivateUse | Category::NonspacingMark => {}
            _ if character == char::REPLACEMENT_CHARACTER => {}
            category if stands_alone(character, category) => normal.extend([' ', character, ' ']),
            _ => normal.push(character),
        }
    }
    normal
}

fn stands_alone(character: char, category: Category) -> bool {
    let ideograph = matches!(
        u32::from(character),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2CEAF | 0x2F800..=0x2FA1F
    );
    let punctuation = matches!(
        category,
        Category::ConnectorPunctuation
            | Category::DashPunctuation
            | Category::OpenPunctuation
            | Category::ClosePunctuation
            | Category::InitialPunctuation
            | Category::FinalPunctuation
            | Category::OtherPunctuation
    );
    ideograph || punctuation || character.is_ascii_punctuation()
}
