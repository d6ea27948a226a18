//! Keeps a subject as text, on one line, in a shell command and on a terminal.

use std::borrow::Cow;

/// Characters that break a line, drive a terminal or reorder what it shows.
pub(super) fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Quotes one word for any POSIX shell, on one printable line.
pub fn quote(word: &str) -> String {
    if !word.contains(is_invisible) {
        return quote_visible(word);
    }
    // Command substitution drops trailing newlines, so those come from the default IFS: space, tab, newline.
    let body = word.trim_end_matches('\n');
    let newlines = "${IFS#??}".repeat(word.len() - body.len());
    let escaped: String = body.chars().map(printf_escape).collect();
    format!("\"$(printf %b {}){newlines}\"", quote_visible(&escaped))
}

fn quote_visible(word: &str) -> String {
    let bare = |c: char| c.is_ascii_alphanumeric() || "_-./:=@,+".contains(c);
    if word.chars().all(bare) && !word.is_empty() && !word.starts_with('=') {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn printf_escape(c: char) -> String {
    match c {
        '\\' => r"\\".into(),
        '\n' => r"\n".into(),
        '\t' => r"\t".into(),
        c if is_invisible(c) => c.to_string().bytes().map(|byte| format!("\\0{byte:03o}")).collect(),
        c => c.into(),
    }
}

/// Spells out the characters that would break the line or drive a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return text.into();
    }
    text.chars().map(|c| if is_invisible(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
