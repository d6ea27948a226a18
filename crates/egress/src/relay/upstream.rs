//! The outward half of an inspected connection.

use std::io;

use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::egress::Target;
use super::screen::Body;
use super::sniff::Duplex;
use super::stop::Stop;
use crate::trust;

pub(super) type Server = Box<dyn Duplex>;

/// Speaks TLS to the server if the client does, and verifies it under the target's name.
pub(super) async fn wrap(stream: TcpStream, target: &Target, tls: bool) -> Result<Server, Stop> {
    if !tls {
        return Ok(Box::new(stream));
    }
    let name = ServerName::try_from(target.name.to_string()).map_err(io::Error::other)?;
    // rustls asks the socket for 4 KiB at a time.
    let stream = BufReader::with_capacity(128 << 10, stream);
    match TlsConnector::from(trust::client_config()).connect(name, stream).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(io::Error::other(format!(
            "{error}. The relay trusts the system's roots and the operator's SSL_CERT_FILE"
        ))
        .into()),
    }
}

pub(super) async fn speak_http(server: Server) -> Result<SendRequest<Body>, Stop> {
    let handshake =
        Builder::new().preserve_header_case(true).max_headers(256).handshake(TokioIo::new(server));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
