//! Tells a connection's protocol from its first bytes.

use std::io::{self, Cursor};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

/// `UPDATEREDIRECTREF` is the longest registered method.
const MAX_METHOD: usize = 17;
/// How long bytes that could begin either a request or some other protocol's message wait for more.
const DETECTION_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Duplex for T {}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Tls,
    Http,
    Other,
}

/// What was read to find the protocol, and still has to be delivered.
pub(super) struct Opening {
    pub(super) protocol: Protocol,
    pub(super) from_client: Vec<u8>,
    pub(super) from_server: Vec<u8>,
}

/// `None` while more bytes could change the answer.
pub(super) fn protocol_of(bytes: &[u8]) -> Option<Protocol> {
    let method = bytes.iter().take_while(|&&byte| byte.is_ascii_uppercase() || byte == b'-').count();
    match (method, &bytes[method..]) {
        (0, [] | [0x16]) => None,
        (0, [0x16, 0x03, ..]) => Some(Protocol::Tls),
        (1..=MAX_METHOD, [] | [b' ']) => None,
        // HTTP/2 opens with what looks like a request.
        (3, _) if bytes.starts_with(b"PRI *") => Some(Protocol::Other),
        (3..=MAX_METHOD, [b' ', target @ ..]) => protocol_of_target(target),
        _ => Some(Protocol::Other),
    }
}

/// Other text protocols also start with a word such as `GET`, but no path or URL follows it.
fn protocol_of_target(target: &[u8]) -> Option<Protocol> {
    let agrees =
        |start: &&str| start.bytes().zip(target).all(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs));
    match ["/", "*", "http://", "https://"].into_iter().find(agrees) {
        Some(start) => (target.len() >= start.len()).then_some(Protocol::Http),
        None => Some(Protocol::Other),
    }
}

/// Waits for either side to speak. `None` means that one of them left first.
pub(super) async fn opening(
    client: &mut impl Duplex,
    server: Option<&mut impl Duplex>,
) -> io::Result<Option<Opening>> {
    let (mut from_client, mut from_server) = (Vec::with_capacity(4096), Vec::with_capacity(4096));
    let greeting = async {
        match server {
            Some(server) => server.read_buf(&mut from_server).await,
            None => std::future::pending().await,
        }
    };
    let first = tokio::select! {
        biased;
        read = client.read_buf(&mut from_client) => read?,
        read = greeting => read?,
    };
    // A web server may tire of an idle connection and say so.
    if first == 0 || from_server.starts_with(b"HTTP/") {
        return Ok(None);
    }
    while from_server.is_empty() && protocol_of(&from_client).is_none() {
        if !matches!(
            tokio::time::timeout(DETECTION_TIMEOUT, client.read_buf(&mut from_client)).await,
            Ok(Ok(1..))
        ) {
            break;
        }
    }
    let protocol = protocol_of(&from_client).unwrap_or(Protocol::Other);
    Ok(Some(Opening { protocol, from_client, from_server }))
}

/// `stream`, with `read` put back in front.
pub(super) fn with_prefix(read: Vec<u8>, stream: impl Duplex) -> impl Duplex {
    let (reader, writer) = tokio::io::split(stream);
    tokio::io::join(Cursor::new(read).chain(reader), writer)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::relay::seeded;

    #[test]
    fn common_protocols_are_told_apart() {
        for (bytes, protocol) in [
            (&b"GET / HTTP/1.1\r\n"[..], Protocol::Http),
            (b"GET HTTPS://a.test/ HTTP/1.1\r\n", Protocol::Http),
            (b"GET http-cache\r\n", Protocol::Other),
            (b"OPTIONS * HTTP/1.1\r\n", Protocol::Http),
            (b"\x16\x03\x01\x02\x00", Protocol::Tls),
            (b"SSH-2.0-OpenSSH_9.2\r\n", Protocol::Other),
            (b"PRI * HTTP/2.0\r\n", Protocol::Other),
            (b"GET key\r\n", Protocol::Other),
            (b"*1\r\n$4\r\nPING\r\n", Protocol::Other),
            (b"\0\0\0\x08\x04\xd2\x16\x2f", Protocol::Other),
        ] {
            assert_eq!(protocol_of(bytes), Some(protocol), "{bytes:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn more_bytes_never_change_an_answer(text in "(PRI|[A-Z-]{0,20})( |/|\\*|a|\x16|\x03|https?|://){0,5}") {
            let bytes = text.as_bytes();
            for early in (0..bytes.len()).filter_map(|length| protocol_of(&bytes[..length])) {
                prop_assert_eq!(Some(early), protocol_of(bytes));
            }
        }
    }
}
