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

/// Stores a type as the text that its flag takes.
macro_rules! stored_as_text {
    ($($kind:ident: $description:literal,)*) => {$(
        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $kind {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $kind {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    )*};
}

stored_as_text! {
    HostPattern: "A host name, or *.suffix for every name below it",
    Service: "NAME:PORT or NAME:PORT=ADDR:PORT",
    Publish: "PORT or HOST_PORT:JAIL_PORT",
}

#[cfg(test)]
mod tests;
