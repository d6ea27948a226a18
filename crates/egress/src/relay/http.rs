//! Forwards a connection's HTTP requests, each one screened.

use std::error::Error;
use std::io;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::dial;
use super::egress::{Egress, Route, Target};
use super::screen::{self, Body, Rules};
use super::sniff::Duplex;
use super::stop::Stop;
use super::upstream::{self, Server};

struct Forwarder {
    egress: Arc<Egress>,
    target: Target,
    tls: bool,
    /// The connection to use next, or why the first could not be made.
    server: Mutex<Option<Result<SendRequest<Body>, Stop>>>,
    websocket: Mutex<Option<JoinHandle<()>>>,
}

pub(super) async fn serve(
    egress: Arc<Egress>,
    target: Target,
    tls: bool,
    client: impl Duplex,
    server: Result<Server, Stop>,
) -> io::Result<()> {
    let server = Mutex::new(Some(async { upstream::speak_http(server?).await }.await));
    let forwarder = Forwarder { egress, target, tls, server, websocket: Mutex::default() };
    hyper::server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .half_close(true)
        .serve_connection(TokioIo::new(client), hyper::service::service_fn(|it| forwarder.answer(it)))
        .with_upgrades()
        .await
        .map_err(io::Error::other)?;
    match forwarder.websocket.into_inner() {
        Some(websocket) => Ok(websocket.await?),
        None => Ok(()),
    }
}

impl Forwarder {
    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let (status, text) = match self.forward(request).await.map_err(|stop| self.egress.note(stop)) {
            Ok(response) => return Ok(response),
            // The client sees what it would have seen of the server, and retries if it would have.
            Err(Stop::Broken) => return Err(io::ErrorKind::ConnectionAborted.into()),
            Err(Stop::Refused(refusal)) => (StatusCode::FORBIDDEN, refusal.for_agent().to_string()),
            Err(Stop::Rejected(status, why)) => (status, why),
            Err(Stop::Failed(why)) => {
                (StatusCode::BAD_GATEWAY, format!("cannot reach {}: {why}", self.target))
            }
        };
        let text = self.egress.secrets.redactor().text(&format!("coldframe: {text}\n")).into_inner();
        Response::builder()
            .status(status)
            .header(header::CONTENT_TYPE, "text/plain; charset=utf-8")
            .header(header::CONNECTION, "close")
            .body(screen::whole(text))
            .map_err(io::Error::other)
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Stop> {
        let route = self.egress.route(&self.target)?;
        let client_upgrade = wants_websocket(request.headers()).then(|| hyper::upgrade::on(&mut request));
        let (mut head, body) = request.into_parts();
        self.check_destination(&mut head)?;
        keep_readable(&mut head.headers, client_upgrade.is_some());

        let rules = Arc::new(Rules::new(&self.egress, &self.target.name, &route, self.tls));
        let request = screen::request(&rules, head, body).await?;
        let bodiless = request.method() == Method::HEAD;
        let mut response = self.send(request, &route).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let upgrades = (client_upgrade.ok_or(Stop::Broken)?, hyper::upgrade::on(&mut response));
            let websocket = relay_websocket(self.egress.clone(), rules.clone(), upgrades);
            *self.websocket.lock().await = Some(tokio::spawn(websocket));
        }
        screen::response(&rules, response.map(|body| body.map_err(|_| Stop::Broken).boxed_unsync()), bodiless)
            .await
    }

    /// One address often serves many sites, so a request has to name the host that was sanctioned.
    fn check_destination(&self, head: &mut Parts) -> Result<(), Stop> {
        if head.method == Method::CONNECT {
            return Err(Stop::Rejected(StatusCode::METHOD_NOT_ALLOWED, "the relay opens no tunnels".into()));
        }
        if !head.headers.contains_key(header::HOST) {
            let host = HeaderValue::try_from(self.target.to_string()).map_err(io::Error::other)?;
            head.headers.insert(header::HOST, host);
        }
        let hosts = head.headers.get_all(header::HOST).iter().map(HeaderValue::as_bytes);
        for named in hosts.chain(head.uri.authority().map(|authority| authority.as_str().as_bytes())) {
            let authority = Authority::try_from(named).ok().filter(|it| !it.as_str().contains('@'));
            let malformed = || Stop::Rejected(StatusCode::BAD_REQUEST, "the Host header is malformed".into());
            self.egress.check_name(&self.target, authority.ok_or_else(malformed)?.host())?;
        }
        Ok(())
    }

    async fn send(&self, request: Request<Body>, route: &Route) -> Result<Response<Incoming>, Stop> {
        let mut server = self.server.lock().await;
        let mut kept = server.take().transpose()?;
        if let Some(sender) = &mut kept
            && sender.ready().await.is_err()
        {
            kept = None;
        }
        let mut sender = match kept {
            Some(sender) => sender,
            None => {
                let stream = dial::dial(&self.target, route).await?;
                upstream::speak_http(upstream::wrap(stream, &self.target, self.tls).await?).await?
            }
        };
        let response = sender.send_request(request).await.map_err(|error| {
            // The screen may have stopped the body on its way.
            error.source().and_then(|cause| cause.downcast_ref()).cloned().unwrap_or(Stop::Broken)
        })?;
        *server = Some(Ok(sender));
        Ok(response)
    }
}

fn wants_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Withdraws the offers that would turn the connection into something that the screen cannot read.
fn keep_readable(headers: &mut HeaderMap, websocket: bool) {
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    // The relay answers this one itself, when it starts to read the body.
    headers.remove(header::EXPECT);
    if websocket {
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    } else if headers.remove(header::UPGRADE).is_some() {
        headers.remove(header::CONNECTION);
        headers.remove("http2-settings");
    }
}

async fn relay_websocket(egress: Arc<Egress>, rules: Arc<Rules>, (client, server): (OnUpgrade, OnUpgrade)) {
    let Ok((client, server)) = tokio::try_join!(client, server) else { return };
    let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
    if let Err(stop) = screen::websocket(&rules, &mut client, &mut server).await {
        egress.note(stop);
    }
}
