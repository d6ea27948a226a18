//! The part of a long request that gets read. People say what they want at the start or at the end.

/// The first and the last `bytes` of a text, or the whole of it where those would meet.
pub(crate) fn ends(text: &str, bytes: usize) -> (&str, Option<&str>) {
    if text.len() <= 2 * bytes {
        return (text, None);
    }
    (&text[..text.floor_char_boundary(bytes)], Some(&text[text.ceil_char_boundary(text.len() - bytes)..]))
}

#[cfg(test)]
mod tests {
    use super::ends;

    #[test]
    fn cuts_between_characters() {
        assert_eq!(ends("abcdef", 3), ("abcdef", None));
        assert_eq!(ends("aééééb", 2), ("a", Some("b")));
    }
}
