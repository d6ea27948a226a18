//! The files and variables through which programs in the jail find the relay and trust it.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};

use crate::trust;

pub(super) const RESOLVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 53), 53);
/// The task's authority and every root that the host trusts.
pub(super) const ALL_ROOTS: &str = "/run/coldframe/ca-bundle.pem";
/// The same without the system's roots, for Node, which has its own and reads this file at every start.
pub(super) const EXTRA_ROOTS: &str = "/run/coldframe/ca-extra.pem";

const ALL_ROOTS_VARIABLES: [&str; 12] = [
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CONDA_SSL_VERIFY",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "HEX_CACERTS_PATH",
    "NIX_SSL_CERT_FILE",
    "npm_config_cafile",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
];

/// The operator's proxy is out of the jail's reach; the relay uses it instead.
const PROXY_VARIABLES: [&str; 13] = [
    "ALL_PROXY",
    "all_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "CARGO_HTTP_PROXY",
    "npm_config_https_proxy",
    "npm_config_proxy",
    "NODE_USE_ENV_PROXY",
    "PIP_PROXY",
];

/// Files to present in place of the host's, with their content.
pub fn files() -> [(&'static Path, String); 2] {
    let system = rustix::system::uname();
    let machine = system.nodename().to_string_lossy();
    [
        (Path::new("/etc/resolv.conf"), format!("nameserver {}\nsearch .\n", RESOLVER.ip())),
        (Path::new("/etc/hosts"), format!("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {machine}\n")),
    ]
}

/// Symlinks to make, with their targets. They keep the certificate variables valid while there is no authority.
pub fn links() -> [(&'static Path, PathBuf); 2] {
    let nothing = Path::new("/dev/null");
    [
        (Path::new(ALL_ROOTS), trust::system_bundle().unwrap_or(nothing).into()),
        (Path::new(EXTRA_ROOTS), nothing.into()),
    ]
}

/// Variables to set, or with `None` to remove.
pub fn environment() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let roots = ALL_ROOTS_VARIABLES.into_iter().map(|name| (name, Some(ALL_ROOTS)));
    roots.chain([("NODE_EXTRA_CA_CERTS", Some(EXTRA_ROOTS))]).chain(PROXY_VARIABLES.map(|name| (name, None)))
}
