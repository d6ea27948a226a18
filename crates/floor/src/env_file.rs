//! Which files hold secrets by custom.

/// `.env` and its relatives, but for the templates that projects publish.
pub fn is_env_file(name: &[u8]) -> bool {
    let is = |part: &[u8], text: &str| part.eq_ignore_ascii_case(text.as_bytes());
    let dotted = name.split_at_checked(4).is_some_and(|(start, rest)| {
        is(start, ".env") && rest.first().is_none_or(|byte| !byte.is_ascii_alphabetic())
    });
    let ends = name.len() > 4 && is(&name[name.len() - 4..], ".env");
    let other = name.starts_with(b".")
        && [".envrc", ".flaskenv", ".dev.vars", ".npmrc", ".pypirc"].iter().any(|other| is(name, other));
    let is_template =
        |word: &[u8]| ["example", "sample", "template", "dist"].iter().any(|text| is(word, text));
    (dotted || ends || other) && !name.split(|byte| !byte.is_ascii_alphabetic()).any(is_template)
}
