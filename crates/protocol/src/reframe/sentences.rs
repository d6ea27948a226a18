//! Finds the sentences of Markdown prose, and their words.

use std::ops::Range;

/// Each sentence outside fenced code, without its list marker. A sentence may run over several lines.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    let (mut offset, mut fence, mut open) = (0, None::<&str>, false);
    for line in text.split_inclusive('\n') {
        let content = after_markers(line);
        let range = offset + line.len() - content.len()..offset + line.trim_end().len();
        offset += line.len();
        let run =
            ["`", "~"].iter().map(|mark| &content[..content.len() - content.trim_start_matches(mark).len()]);
        let run = run.into_iter().find(|run| run.len() >= 3);
        if let Some(opening) = fence {
            fence = fence
                .filter(|_| !run.is_some_and(|run| run.starts_with(opening) && run == content.trim_end()));
        } else if run.is_some() || content.is_empty() {
            (fence, open) = (run, false);
        } else {
            let wrapped = open && content.len() == line.trim_start().len() && !starts_anew(content);
            match blocks.last_mut() {
                Some(block) if wrapped => block.end = range.end,
                _ => blocks.push(range),
            }
            open = !line.starts_with('#');
        }
    }
    blocks.into_iter().flat_map(|block| split(text, block)).collect()
}

/// People list rules one to a line with no full stop. A wrapped line seldom starts with a capitalised word.
fn starts_anew(line: &str) -> bool {
    let mut letters = line.chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
}

fn after_markers(line: &str) -> &str {
    let mut rest = line.trim_start_matches('\u{feff}').trim_start();
    while let Some((marker, after)) = rest.split_once(' ') {
        let numbered = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok());
        if !numbered && !marker.chars().all(|c| "-*+>#•".contains(c)) {
            break;
        }
        rest = after.trim_start();
    }
    rest
}

fn split(text: &str, block: Range<usize>) -> Vec<Range<usize>> {
    let mut sentences = Vec::new();
    let mut start = None;
    for word in word_ranges(&text[block.clone()]) {
        let word = block.start + word.start..block.start + word.end;
        let from = *start.get_or_insert(word.start);
        let abbreviation = ["e.g.", "i.e.", "vs."].iter().any(|short| text[word.clone()].ends_with(short));
        if word.end == block.end || text[word.clone()].ends_with(['.', '!', '?']) && !abbreviation {
            sentences.push(from..word.end);
            start = None;
        }
    }
    sentences
}

/// A code span is part of one word, whatever spaces it holds.
pub(super) fn words(text: &str) -> Vec<&str> {
    word_ranges(text).into_iter().map(|range| &text[range]).collect()
}

fn word_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let (mut at, mut span) = (0, None);
    while let Some(next) = text[at..].chars().next() {
        let ticks = text[at..].len() - text[at..].trim_start_matches('`').len();
        let end = at + ticks.max(next.len_utf8());
        if span.is_some() || !next.is_whitespace() {
            match ranges.last_mut() {
                Some(word) if word.end == at => word.end = end,
                _ => ranges.push(at..end),
            }
        }
        if ticks > 0 {
            span = if span == Some(ticks) { None } else { span.or(Some(ticks)) };
        }
        at = end;
    }
    ranges
}
