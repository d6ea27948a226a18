//! Puts real values in place of stand-ins, each in the encoding of its place.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::format::Format;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Swap {
    pub(super) stand_in: String,
    pub(super) value: String,
}

impl Swap {
    pub(super) fn percent_encoded(&self) -> String {
        utf8_percent_encode(&self.value, RESERVED).to_string()
    }

    /// With its quotes.
    pub(super) fn as_json(&self) -> String {
        serde_json::Value::from(self.value.as_str()).to_string()
    }
}

fn replace_all(bytes: &[u8], pairs: impl Iterator<Item = (String, String)>) -> Vec<u8> {
    pairs.fold(bytes.to_vec(), |bytes, (old, new)| {
        let (mut out, mut at) = (Vec::new(), 0);
        for start in memchr::memmem::find_iter(&bytes, &old) {
            out.extend([&bytes[at..start], new.as_bytes()].concat());
            at = start + old.len();
        }
        out.extend(&bytes[at..]);
        out
    })
}

/// The `user:password` in a Basic credential.
pub(super) fn basic_login(header: &[u8]) -> Option<Vec<u8>> {
    let (_, encoded) = header.split_at_checked(6).filter(|(it, _)| it.eq_ignore_ascii_case(b"basic "))?;
    STANDARD_PAD_INDIFFERENT.decode(encoded.trim_ascii()).ok()
}

pub(super) fn in_header(swaps: &[Swap], header: &[u8]) -> Vec<u8> {
    let swapped = |bytes| replace_all(bytes, swaps.iter().map(|it| (it.stand_in.clone(), it.value.clone())));
    match &basic_login(header) {
        Some(login) if swapped(login) != *login => {
            format!("Basic {}", STANDARD.encode(swapped(login))).into()
        }
        _ => swapped(header),
    }
}

pub(super) fn in_url(swaps: &[Swap], url: &str) -> String {
    let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    // A colon is ordinary in a path, and some APIs' tokens have one there.
    let path = swaps.iter().fold(path.to_owned(), |path, swap| {
        path.replace(&swap.stand_in, &swap.percent_encoded().replace("%3A", ":"))
    });
    path + &swaps
        .iter()
        .fold(query.to_owned(), |query, it| query.replace(&it.stand_in, &it.percent_encoded()))
}

/// Only a field's whole value is swapped. A stand-in within longer text, such as a log in a bug report, is
/// something that the host will store or show.
pub(super) fn in_body(swaps: &[Swap], format: Format, body: &[u8]) -> Vec<u8> {
    match format {
        Format::Json => {
            replace_all(body, swaps.iter().map(|it| (format!("\"{}\"", it.stand_in), it.as_json())))
        }
        Format::Form => {
            let fields =
                swaps.iter().map(|it| (format!("={}&", it.stand_in), format!("={}&", it.percent_encoded())));
            let mut swapped = replace_all(&[body, b"&"].concat(), fields);
            swapped.pop();
            swapped
        }
        Format::Other => body.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::relay::seeded;

    fn swaps(value: &str) -> [Swap; 1] {
        [Swap { stand_in: "STAND-IN".into(), value: value.into() }]
    }

    #[test]
    fn a_stand_in_within_a_bodys_text_stays() {
        for (format, body) in [
            (Format::Json, r#"{"log":"key is STAND-IN","quoted":"\"STAND-IN\""}"#),
            (Format::Form, "log=key+is+STAND-IN&more=STAND-IN+too"),
            (Format::Other, "key=STAND-IN"),
        ] {
            assert_eq!(in_body(&swaps("real"), format, body.as_bytes()), body.as_bytes());
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_host_decodes_the_real_value(value in ".{1,20}") {
            let swaps = swaps(&value);
            let field = |form: &[u8]| url::form_urlencoded::parse(form).last().unwrap().1.into_owned();
            prop_assert_eq!(&field(in_url(&swaps, "/a?b=1&key=STAND-IN").as_bytes()), &value);
            prop_assert_eq!(&field(&in_body(&swaps, Format::Form, b"b=1&key=STAND-IN")), &value);
            let json = in_body(&swaps, Format::Json, br#"["STAND-IN"]"#);
            prop_assert_eq!(&serde_json::from_slice::<[String; 1]>(&json).unwrap()[0], &value);
            let header = format!("basic {}", STANDARD.encode("me:STAND-IN"));
            prop_assert_eq!(basic_login(&in_header(&swaps, header.as_bytes())), Some(format!("me:{value}").into()));
        }

        #[test]
        fn other_headers_keep_their_bytes(header in "(Basic )?[a-zA-Z0-9+/= ]{0,12}") {
            prop_assert_eq!(in_header(&swaps("real"), header.as_bytes()), header.as_bytes());
        }
    }
}
