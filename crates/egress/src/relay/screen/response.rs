//! A response on its way in.

use std::io;
use std::sync::Arc;

use coldframe_floor::address::HostName;
use hyper::header::{self, HeaderMap};
use hyper::{Response, StatusCode};

use super::body::{self, Body, SMALL_BODY};
use super::coding::{self, Coding, MAX_PACKED};
use super::scrub::Scrubber;
use super::{Format, Rules};
use crate::relay::stop::Stop;

/// A reply that hands out tokens is short.
const MAX_TOKEN_REPLY: usize = 256 << 10;

/// Takes real values out of the response, and notes the tokens that it hands out. `bodiless` is for the answer to HEAD.
pub(in crate::relay) async fn response(
    rules: &Arc<Rules>,
    response: Response<Body>,
    bodiless: bool,
) -> Result<Response<Body>, Stop> {
    let (mut head, mut body) = response.into_parts();
    let bodiless = bodiless
        || matches!(
            head.status,
            StatusCode::SWITCHING_PROTOCOLS | StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
        );
    if let Some(scrubber) = &rules.scrubber {
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        for value in head.headers.values_mut() {
            *value = scrubber.all(value.as_bytes()).try_into().map_err(io::Error::other)?;
        }
        if !bodiless {
            body = scrub_body(scrubber.clone(), &mut head.headers, body).await?;
        }
    }
    head.headers.values().for_each(|value| learn(rules, value.as_bytes()));
    if !bodiless && Format::of(&head.headers) == Format::Json {
        body = learn_from_body(rules.clone(), &head.headers, body);
    }
    Ok(Response::from_parts(head, body))
}

async fn scrub_body(mut scrubber: Scrubber, headers: &mut HeaderMap, mut body: Body) -> Result<Body, Stop> {
    let coding = Coding::declared(headers)?;
    if coding.is_none() && !body::is_within(&body, SMALL_BODY) {
        headers.remove(header::CONTENT_LENGTH);
        return Ok(body::filtered(Vec::new(), body, move |chunk| Ok(scrubber.push(chunk))));
    }
    let mut held = Vec::new();
    let Some(coding) = coding else {
        body::buffer(&mut body, &mut held, SMALL_BODY).await?;
        return Ok(body::replace(headers, scrubber.all(&held)));
    };
    // The host compressed this although it was asked not to.
    let _room = coding::ROOM.acquire().await;
    if !body::buffer(&mut body, &mut held, MAX_PACKED).await? {
        return Err(coding::too_large());
    }
    let held = tokio::task::spawn_blocking(move || check_packed(scrubber, coding, &held).map(|()| held));
    Ok(body::replace(headers, held.await.map_err(io::Error::from)??))
}

fn check_packed(mut scrubber: Scrubber, coding: Coding, packed: &[u8]) -> Result<(), Stop> {
    let mut unmatched = Vec::new();
    let mut compare = |piece: Option<&[u8]>| {
        unmatched.extend(piece.unwrap_or_default());
        let scrubbed = scrubber.push(piece);
        if !unmatched.starts_with(&scrubbed) {
            let why = "the compressed reply repeats a secret's real value, which stays outside the jail";
            return Err(Stop::Rejected(StatusCode::BAD_GATEWAY, why.into()));
        }
        unmatched.drain(..scrubbed.len());
        Ok(())
    };
    coding.unpack(packed, |piece| compare(Some(piece)))?;
    compare(None)
}

/// Reads a short reply as it passes, so that a streamed one is not held up.
fn learn_from_body(rules: Arc<Rules>, headers: &HeaderMap, body: Body) -> Body {
    let length = hyper::body::Body::size_hint(&body).exact();
    let short = length.is_none_or(|length| length <= MAX_TOKEN_REPLY as u64);
    let Some(coding) = Coding::declared(headers).ok().filter(|_| short) else { return body };
    let mut seen = Vec::new();
    body::filtered(Vec::new(), body, move |chunk| {
        let bytes = chunk.unwrap_or_default();
        if seen.len() <= MAX_TOKEN_REPLY {
            seen.extend_from_slice(bytes);
            // With a declared length the client acts on the last chunk, and does not wait for the end.
            if chunk.is_none() || length == Some(seen.len() as u64) {
                learn(&rules, &start_of(coding, std::mem::take(&mut seen)));
            }
        }
        Ok(bytes.to_vec())
    })
}

fn start_of(coding: Option<Coding>, reply: Vec<u8>) -> Vec<u8> {
    let Some(coding) = coding else { return reply };
    let mut text = Vec::new();
    // What was unpacked before an error still serves.
    let _ = coding.unpack(&reply, |piece| {
        text.extend_from_slice(piece);
        if text.len() < MAX_TOKEN_REPLY { Ok(()) } else { Err(Stop::Broken) }
    });
    text
}

/// Anyone could have fetched a public host's token. A confidential host's goes back to that host, and to
/// the one whose URL it is part of.
fn learn(rules: &Rules, text: &[u8]) {
    for found in rules.redactor.find(text) {
        let token = &text[found.range.clone()];
        let linked = host_of_url_at(text, found.range.start);
        // A link's token is found again in the request, once as it is and once decoded.
        for spelling in [token, &percent_encoding::percent_decode(token).collect::<Vec<_>>()] {
            rules.issued.remember(spelling, Some(&rules.host).filter(|_| rules.confidential));
            rules.issued.remember(spelling, linked.as_ref().or(Some(&rules.host)));
        }
    }
}

fn host_of_url_at(text: &[u8], at: usize) -> Option<HostName> {
    let word = text[..at].rsplit(|byte| b"\"<> ".contains(byte)).next()?;
    url::Url::parse(str::from_utf8(word).ok()?).ok()?.host_str()?.parse().ok()
}
