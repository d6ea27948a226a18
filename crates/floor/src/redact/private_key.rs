//! Private keys in PEM, OpenSSH, PGP, SSH2 and PuTTY form.
//!
//! Keys are seen cut short, quoted in source, and with `grep` or `diff` prefixes on each line. So a key is
//! a header followed by long base64 runs that lie close together, and the footer is optional.

use super::{Input, Verdict};

const MAX_LABEL: usize = 48;
/// The most that may lie between two lines of key material.
const MAX_GAP: usize = 256;
const MAX_KEY: usize = 64 * 1024;
const MIN_LINE: usize = 40;

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

fn is_label(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
}

pub(super) fn armoured(input: Input<'_>, start: usize, label: usize) -> Verdict {
    let label_end = input.run_end(label, MAX_LABEL, is_label);
    if input.awaits(label_end) {
        return Verdict::Undecided;
    }
    if memchr::memmem::find(&input.bytes[label..label_end], b"PRIVATE KEY").is_none() {
        return Verdict::Ordinary;
    }
    body(input, start, input.run_end(label_end, 5, |byte| byte == b'-'))
}

pub(super) fn putty(input: Input<'_>, start: usize, line_count: usize) -> Verdict {
    body(input, start, line_count)
}

fn body(input: Input<'_>, start: usize, first: usize) -> Verdict {
    let mut material_end = first;
    let mut at = first;
    while at - material_end <= MAX_GAP && at - first < MAX_KEY {
        let rest = &input.bytes[at..];
        if rest.starts_with(b"----END ") || rest.starts_with(b"---- END ") {
            return footer(input, start, material_end > first || is_bare_body(&input.bytes[first..at]), at);
        }
        let end = input.run_end(at, MAX_KEY, is_base64);
        if input.awaits(end) || rest.starts_with(b"-") && input.awaits(at + "---- END".len()) {
            return Verdict::Undecided;
        }
        if rest.is_empty() {
            break;
        }
        if is_material(&input.bytes[at..end]) {
            material_end = end;
        }
        at = end.max(at + 1);
    }
    if material_end > first { Verdict::Secret(start..material_end) } else { Verdict::Ordinary }
}

fn footer(input: Input<'_>, start: usize, has_material: bool, at: usize) -> Verdict {
    let label_end = input.run_end(at + "----".len(), MAX_LABEL, is_label);
    let end = input.run_end(label_end, 5, |byte| byte == b'-');
    match (input.awaits(end), has_material) {
        (true, _) => Verdict::Undecided,
        (false, true) => Verdict::Secret(start..end),
        (false, false) => Verdict::Ordinary,
    }
}

/// Long names and paths are base64 too, but hold few capitals and digits.
fn is_material(run: &[u8]) -> bool {
    run.len() >= MIN_LINE && run.iter().filter(|byte| !byte.is_ascii_lowercase()).count() * 3 >= run.len()
}

/// Between a header and a footer, base64 alone is a key however short its lines are.
fn is_bare_body(body: &[u8]) -> bool {
    body.iter().all(|&byte| is_base64(byte) || byte.is_ascii_whitespace() || matches!(byte, b'\\' | b'-'))
        && body.iter().filter(|&&byte| is_base64(byte)).count() >= 16
}
