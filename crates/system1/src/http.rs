//! The HTTP client, for the weights and for a remote classifier.

use std::time::Duration;

use reqwest::blocking::Client;

/// Short, so that a machine with no network gets on with its task.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// `patience` bounds the wait for a response, and then for each read of its body.
#[expect(deprecated, reason = "rustls marks ring for its lack of post-quantum key exchange")]
pub(crate) fn client(patience: Duration) -> reqwest::Result<Client> {
    // This fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("coldframe/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(patience)
        .build()
}

/// The innermost cause, which is the one that says what happened. It leaves out the URL, which may hold a key.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
