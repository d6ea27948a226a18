//! Resolves a name once, checks its addresses, and connects to one that was checked.

use std::io;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use coldframe_floor::address::{AddressClass, EndpointHost, classify};
use coldframe_floor::refusal::Refusal;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};

use super::egress::{Route, Target};
use super::stop::Stop;

/// The head start that each address gets on the next (RFC 8305).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PROXY_REPLY: usize = 16 << 10;

pub(super) async fn dial(target: &Target, route: &Route) -> Result<TcpStream, Stop> {
    let found = resolve(target, route).await?;
    let checked = check(target, route, found)?;
    let attempts = (0..).zip(checked).map(|(turn, address)| {
        Box::pin(async move {
            if turn > 0 {
                tokio::time::sleep(ATTEMPT_DELAY * turn).await;
            }
            connect(target, address).await
        })
    });
    let first = tokio::time::timeout(CONNECT_TIMEOUT, futures_util::future::select_ok(attempts));
    let (stream, _) = first.await.map_err(io::Error::from)??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn resolve(target: &Target, route: &Route) -> io::Result<Vec<SocketAddr>> {
    let (name, port) = match &route.endpoint {
        None => (&target.name, target.port),
        Some(endpoint) => match &endpoint.host {
            EndpointHost::Name(name) => (name, endpoint.port),
            EndpointHost::Address(address) => return Ok(vec![SocketAddr::new(*address, endpoint.port)]),
        },
    };
    Ok(lookup_host((name.as_str(), port)).await?.collect())
}

/// The addresses that may be dialled, of which there is at least one.
fn check(target: &Target, route: &Route, mut found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Stop> {
    let first = *found.first().ok_or_else(|| io::Error::other("the name has no address"))?;
    found.retain(|address| match classify(address.ip()) {
        class if route.is_service() => class.can_serve(),
        class => class == AddressClass::Public,
    });
    if found.is_empty() {
        return Err(Refusal::private_address(target.name.as_str(), target.port, first.ip()).into());
    }
    Ok(found)
}

async fn connect(target: &Target, address: SocketAddr) -> io::Result<TcpStream> {
    match proxy_for(target).filter(|_| classify(address.ip()) == AddressClass::Public) {
        None => TcpStream::connect(address).await,
        Some(proxy) => tunnel(&proxy, address)
            .await
            .map_err(|error| io::Error::other(format!("through the operator's proxy: {error}"))),
    }
}

/// `HTTPS_PROXY` or `ALL_PROXY`, unless `NO_PROXY` has the name.
fn proxy_for(target: &Target) -> Option<Intercept> {
    static SETTINGS: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    SETTINGS.intercept(&format!("https://{target}").parse().ok()?)
}

/// The proxy is given the address, since it might resolve the name to another.
async fn tunnel(proxy: &Intercept, address: SocketAddr) -> io::Result<TcpStream> {
    let uri = proxy.uri();
    let host = uri.host().filter(|_| uri.scheme_str() == Some("http"));
    let host = host.ok_or_else(|| io::Error::other("only an http:// proxy is supported"))?;
    let mut stream = TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await?;

    let mut request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n").into_bytes();
    if let Some(login) = proxy.basic_auth() {
        request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    request.extend(b"\r\n");
    stream.write_all(&request).await?;

    // A byte at a time, because what follows the reply belongs to the tunnel.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") {
        if reply.len() == MAX_PROXY_REPLY {
            return Err(io::Error::other("its reply does not end"));
        }
        reply.push(stream.read_u8().await?);
    }
    let reply = String::from_utf8_lossy(&reply);
    match reply.lines().next().and_then(|line| line.split_once(' ')) {
        Some((_, status)) if status.starts_with('2') => Ok(stream),
        Some((_, status)) => Err(io::Error::other(format!("it answered {status:?}"))),
        None => Err(io::Error::other("its reply is not HTTP")),
    }
}

#[cfg(test)]
mod tests {
    use coldframe_floor::refusal::Token;

    use super::*;

    /// Nothing here is dialled.
    fn checked(service: bool, found: &[&str]) -> Result<Vec<String>, Token> {
        let target = Target { name: "a.test".parse().unwrap(), port: 443 };
        let route = Route { endpoint: service.then(|| "a.test:443".parse().unwrap()), opaque: false };
        let found = found.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 443)).collect();
        match check(&target, &route, found) {
            Ok(addresses) => Ok(addresses.iter().map(|address| address.ip().to_string()).collect()),
            Err(Stop::Refused(refusal)) => Err(refusal.token()),
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn a_host_keeps_only_its_public_addresses() {
        assert_eq!(checked(false, &["10.0.0.1", "11.0.0.1", "::1"]), Ok(vec!["11.0.0.1".into()]));
        assert_eq!(checked(false, &["10.0.0.1", "::ffff:127.0.0.1"]), Err(Token::PrivateAddress));
    }

    #[test]
    fn a_service_may_be_private_but_never_metadata() {
        assert_eq!(checked(true, &["10.0.0.1"]), Ok(vec!["10.0.0.1".into()]));
        assert_eq!(checked(true, &["169.254.169.254", "fd00:ec2::254"]), Err(Token::PrivateAddress));
    }
}
