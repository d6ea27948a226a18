//! Makes untrusted text safe to show in a terminal.

use std::fmt::Display;
use std::io::{self, Write};

/// Spells out every character that could move the cursor, restyle the screen, reorder a line or hide,
/// so that what is shown is what the text holds.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            _ if character.is_control() || is_invisible(character) => {
                shown.extend(character.escape_default())
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// A line on standard error, which may be a pipe that has closed.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn notice(text: impl Display) {
    say(&format!("coldframe: {text}"));
}

/// Direction controls, zero-width spaces and the tag block, which can carry whole unseen sentences.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{61c}'
            | '\u{200b}'
            | '\u{200e}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}'
    )
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_and_overrides_are_spelt_out() {
        assert_eq!(printable("a\x1b[2K\rb\u{202e}\u{9b}"), r"a\u{1b}[2K\rb\u{202e}\u{9b}");
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        assert_eq!(printable("修复\t\"it\"\r\né"), "修复\t\"it\"\né");
    }
}
