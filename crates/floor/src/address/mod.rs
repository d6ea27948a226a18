//! Names and addresses: what an operator can sanction, and which addresses are public.

mod class;
mod name;
mod service;

pub use class::{AddressClass, classify};
pub use name::{HostName, HostPattern};
pub use service::{Endpoint, EndpointHost, Publish, Service};

/// Why a host, service or port could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} {problem}")]
pub struct AddressError {
    text: String,
    problem: &'static str,
}

impl AddressError {
    fn new(text: &str, problem: &'static str) -> Self {
        Self { text: text.into(), problem }
    }
}

crate::as_text::stored_as_text! {
    HostPattern: { "type": "string", "description": "A host name, or *.suffix for every name below it" },
    Service: { "type": "string", "description": "NAME:PORT or NAME:PORT=ADDR:PORT" },
    Publish: { "type": "string", "description": "PORT or HOST_PORT:JAIL_PORT" },
}

#[cfg(test)]
mod tests;
