//! A request on its way out.

use std::io;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;

use super::body::{self, Body, SMALL_BODY};
use super::coding::{self, Coding, MAX_PACKED};
use super::{Format, Rules, swap};
use crate::relay::stop::Stop;

/// Screens the request, and then swaps its stand-ins. A long body is screened as it is sent: it ends in an
/// error before the first byte of a secret.
pub(in crate::relay) async fn request(
    rules: &Arc<Rules>,
    mut head: Parts,
    body: Incoming,
) -> Result<Request<Body>, Stop> {
    check_head(rules, &head)?;
    let body = screen_body(rules, &mut head, body.map_err(|_| Stop::Broken).boxed_unsync()).await?;
    if !rules.swaps.is_empty() {
        swap_head(rules, &mut head)?;
    }
    if rules.scrubber.is_some() {
        head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    Ok(Request::from_parts(head, body))
}

fn check_head(rules: &Rules, head: &Parts) -> Result<(), Stop> {
    let mut text = format!("{} {}\n", head.method, head.uri).into_bytes();
    for (name, value) in &head.headers {
        let login = swap::basic_login(value.as_bytes()).unwrap_or_default();
        text.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\n", &login, b"\n"].concat());
    }
    check_escaped(rules, &text)
}

/// Checks `bytes` as they are, and as a server reads a URL or a form.
fn check_escaped(rules: &Rules, bytes: &[u8]) -> Result<(), Stop> {
    rules.check(bytes)?;
    let spaced: Vec<u8> = bytes.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    let decoded: Vec<u8> = percent_encoding::percent_decode(&spaced).collect();
    if decoded == bytes { Ok(()) } else { rules.check(&decoded) }
}

fn swap_head(rules: &Rules, head: &mut Parts) -> io::Result<()> {
    head.uri = swap::in_url(&rules.swaps, &head.uri.to_string()).parse().map_err(io::Error::other)?;
    for (name, value) in &mut head.headers {
        *value = swap::in_header(&rules.swaps, value.as_bytes()).try_into().map_err(|_| {
            io::Error::other(format!("the secret in {name} has a line break, so no header can carry it"))
        })?;
    }
    Ok(())
}

async fn screen_body(rules: &Arc<Rules>, head: &mut Parts, mut body: Body) -> Result<Body, Stop> {
    let declared = Coding::declared(&head.headers)?;
    let mut held = Vec::new();
    // Of a long body, read only enough to tell whether it is a compressed file.
    let limit = if body::is_within(&body, SMALL_BODY) { SMALL_BODY } else { 0 };
    let mut ended = body::buffer(&mut body, &mut held, limit).await?;
    let coding = declared.or(Coding::of_file(&held));
    let mut _room = None;
    if coding.is_some() && !ended {
        _room = coding::ROOM.acquire().await.ok();
        ended = body::buffer(&mut body, &mut held, MAX_PACKED).await?;
    }
    if !ended {
        return if declared.is_some() { Err(coding::too_large()) } else { Ok(streamed(rules, held, body)) };
    }
    let held = match (coding, Format::of(&head.headers)) {
        (Some(coding), _) => check_packed(rules.clone(), coding, declared.is_some(), held).await?,
        (None, format) => {
            if format == Format::Form { check_escaped(rules, &held) } else { rules.check(&held) }?;
            swap::in_body(&rules.swaps, format, &held)
        }
    };
    Ok(body::replace(&mut head.headers, held))
}

fn streamed(rules: &Arc<Rules>, held: Vec<u8>, rest: Body) -> Body {
    let (rules, mut screen) = (rules.clone(), rules.screen());
    body::filtered(held, rest, move |chunk| {
        let safe = match chunk {
            Some(chunk) => screen.push(chunk),
            None => screen.finish(),
        };
        safe.map(<[u8]>::to_vec).map_err(|leak| rules.leak(leak))
    })
}

/// A file that only looks compressed may be anything, so failing to unpack it is no reason to stop it.
async fn check_packed(
    rules: Arc<Rules>,
    coding: Coding,
    declared: bool,
    packed: Vec<u8>,
) -> Result<Vec<u8>, Stop> {
    let checking = tokio::task::spawn_blocking(move || {
        rules.check(&packed)?;
        let mut screen = rules.screen();
        match coding.unpack(&packed, |piece| screen.push(piece).map(drop).map_err(|leak| rules.leak(leak))) {
            Err(Stop::Rejected(..)) if !declared => {}
            unpacked => unpacked?,
        }
        screen.finish().map_err(|leak| rules.leak(leak))?;
        Ok(packed)
    });
    checking.await.map_err(io::Error::from)?
}
