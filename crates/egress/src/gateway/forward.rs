//! One request: check where it goes, redact it, log it in and pass the answer back.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use coldframe_floor::redact::{Known, Redactor};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri};
use reqwest::{Body, Client};
use serde_json::json;
use url::{Host, Url};

use super::{Credentials, Route, redact};
use crate::trust;

const LONGEST_REQUEST: usize = 64 << 20;

/// The last part of each path that asks a model something. The rest of an API (files, batches, keys, billing) is
/// not lent to the jail.
const MODEL_CALLS: [&str; 13] = [
    "messages",
    "count_tokens",
    "completions",
    "responses",
    "compact",
    "input_tokens",
    "generateContent",
    "streamGenerateContent",
    "countTokens",
    "embedContent",
    "listExperiments",
    "loadCodeAssist",
    "retrieveUserQuota",
];

/// Headers about one hop, or about a body that may be rewritten.
const HOP_HEADERS: [&str; 8] =
    ["connection", "content-length", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"];
/// The jail's own are dropped: with another account's key, it could send the workspace to that account.
const LOGINS: [&str; 7] = [
    "api-key",
    "authorization",
    "chatgpt-account-id",
    "cookie",
    "proxy-authorization",
    "x-api-key",
    "x-goog-api-key",
];

type CurrentRedactor = Box<dyn Fn() -> Arc<Redactor> + Send + Sync>;

pub(super) struct Forwarder {
    routes: Vec<(Route, Client)>,
    redactor: CurrentRedactor,
}

struct Rejection(StatusCode, String);

impl Forwarder {
    pub(super) fn new(routes: Vec<Route>, redactor: CurrentRedactor) -> io::Result<Self> {
        let routes =
            routes.into_iter().map(|route| client_for(&route.endpoint).map(|client| (route, client)));
        Ok(Self { routes: routes.collect::<Result<_, _>>().map_err(io::Error::other)?, redactor })
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        Ok(self.forward(request).await.unwrap_or_else(|Rejection(status, why)| {
            // Every provider's clients show `error.message`.
            let message = (self.redactor)().text(&format!("coldframe: {why}"));
            let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
            let mut response = Response::new(error.to_string().into());
            *response.status_mut() = status;
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
        }))
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Body>, Rejection> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LONGEST_REQUEST).collect().await.map_err(|cause| {
            Rejection(StatusCode::PAYLOAD_TOO_LARGE, format!("a request is 64 MiB at most: {cause}"))
        })?;
        let redactor = (self.redactor)();
        let (route, client, url) = self.destination(&head.method, &head.uri, &redactor).ok_or_else(|| {
            let why =
                format!("the gateway carries model calls, and {} {} is none", head.method, head.uri.path());
            Rejection(StatusCode::NOT_FOUND, why)
        })?;
        let body = redact::json(&redactor, body.to_bytes()).map_err(|cause| {
            let why = format!("the gateway redacts uncompressed JSON, and this request is not that: {cause}");
            Rejection(StatusCode::UNSUPPORTED_MEDIA_TYPE, why)
        })?;
        let credentials = (route.credentials)();
        let headers = outward(head.headers, &credentials, &redactor)?;
        let unreachable = |error: reqwest::Error| {
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
            let place = route.endpoint.origin().ascii_serialization();
            Rejection(StatusCode::BAD_GATEWAY, format!("cannot reach {place}: {}", cause.unwrap_or(&error)))
        };
        let answer = client.request(head.method, url).headers(headers).body(body).send().await;
        let (mut head, mut body) = Response::from(answer.map_err(unreachable)?).into_parts();
        HOP_HEADERS.iter().chain(&["set-cookie"]).for_each(|name| drop(head.headers.remove(*name)));
        if !head.status.is_success() {
            body = without(&credentials, &body.collect().await.map_err(unreachable)?.to_bytes()).into();
        }
        Ok(Response::from_parts(head, body))
    }

    fn destination(&self, method: &Method, uri: &Uri, redactor: &Redactor) -> Option<(&Route, &Client, Url)> {
        let (name, path) = uri.path().strip_prefix('/')?.split_once('/')?;
        let (route, client) = self.routes.iter().find(|(route, _)| route.name == name)?;
        let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/:._-@".contains(&byte));
        let is_model_call = match *method {
            Method::POST => MODEL_CALLS.contains(&path.rsplit(['/', ':']).next()?),
            Method::GET => path.rsplit('/').take(2).any(|part| part == "models"),
            _ => false,
        };
        if !is_plain || !is_model_call || path.contains("..") {
            return None;
        }
        let mut url = route.endpoint.clone();
        url.set_path(&format!("{}/{}", route.endpoint.path().trim_end_matches('/'), redactor.text(path)));
        for (name, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            if !matches!(&*name, "key" | "$key" | "access_token") {
                url.query_pairs_mut().append_pair(&redactor.text(&name), &redactor.text(&value));
            }
        }
        Some((route, client, url))
    }
}

fn outward(
    mut headers: HeaderMap,
    credentials: &Credentials,
    redactor: &Redactor,
) -> Result<HeaderMap, Rejection> {
    let malformed =
        |_| Rejection(StatusCode::BAD_REQUEST, "the key has a character that no header can carry".into());
    HOP_HEADERS.iter().chain(&LOGINS).for_each(|name| drop(headers.remove(*name)));
    for value in headers.values_mut() {
        *value = redactor.text(&String::from_utf8_lossy(value.as_bytes())).parse().map_err(malformed)?;
    }
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    for (name, value) in credentials {
        headers.insert(*name, value.parse().map_err(malformed)?);
    }
    Ok(headers)
}

/// A provider that turns a key down may quote it.
fn without(credentials: &Credentials, error: &[u8]) -> String {
    let known = credentials.iter().map(|(name, value)| Known {
        name: (*name).into(),
        value: value.strip_prefix("Bearer ").unwrap_or(value).into(),
    });
    Redactor::new(known).text(&String::from_utf8_lossy(error)).into_inner()
}

fn client_for(endpoint: &Url) -> reqwest::Result<Client> {
    // An error only means that another part of the process installed it first.
    let _ = Arc::unwrap_or_clone(trust::provider()).install_default();
    // A redirect would carry the key to an endpoint that the user never named.
    let client = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20));
    let is_local = match endpoint.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => endpoint.domain() == Some("localhost"),
    };
    // A proxy would see plain HTTP whole, and its loopback is not ours.
    match endpoint.scheme() {
        "http" => client.tls_certs_only([]).no_proxy(),
        _ if is_local => {
            client.tls_backend_preconfigured(Arc::unwrap_or_clone(trust::client_config())).no_proxy()
        }
        _ => client.tls_backend_preconfigured(Arc::unwrap_or_clone(trust::client_config())),
    }
    .build()
}
