//! Holding and filtering message bodies.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderMap};

use crate::relay::stop::Stop;

pub(in crate::relay) type Body = UnsyncBoxBody<Bytes, Stop>;

/// A body of known length up to this size is read whole before any of it is passed on.
pub(super) const SMALL_BODY: usize = 1 << 20;

pub(in crate::relay) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// Whether `body` is declared to have at most `limit` bytes.
pub(super) fn is_within(body: &Body, limit: usize) -> bool {
    hyper::body::Body::size_hint(body).upper().is_some_and(|length| length <= limit as u64)
}

/// Adds to `held` until it has more than `limit` bytes. Returns whether the body ended first.
pub(super) async fn buffer(body: &mut Body, held: &mut Vec<u8>, limit: usize) -> Result<bool, Stop> {
    while held.len() <= limit {
        match body.frame().await.transpose()? {
            Some(frame) => held.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data)),
            None => return Ok(true),
        }
    }
    Ok(false)
}

/// Declares the length of a body that is now in hand.
pub(super) fn replace(headers: &mut HeaderMap, bytes: Vec<u8>) -> Body {
    if headers.remove(header::TRANSFER_ENCODING).is_some() || headers.contains_key(header::CONTENT_LENGTH) {
        headers.insert(header::CONTENT_LENGTH, bytes.len().into());
    }
    whole(bytes)
}

/// `held` and then `rest`, through `filter`, which gets `None` at the end. Trailers are dropped.
pub(super) fn filtered(
    held: Vec<u8>,
    rest: Body,
    mut filter: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>, Stop> + Send + 'static,
) -> Body {
    let chunks = stream::iter([Ok(Bytes::from(held))]).chain(rest.into_data_stream());
    let marked = chunks.map_ok(Some).chain(stream::iter([Ok(None)]));
    let frames = marked.map(move |chunk| Ok(Frame::data(filter(chunk?.as_deref())?.into())));
    StreamBody::new(frames).boxed_unsync()
}
