//! Host names, and the patterns that sanction them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use super::AddressError;

/// A DNS name in lower case with no final dot. No resolver reads it as a numeric address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(String);

impl HostName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `localhost` and the names below it, which always mean the jail's own loopback.
    pub fn is_localhost(&self) -> bool {
        self.0.rsplit('.').next() == Some("localhost")
    }

    fn is_below(&self, suffix: &Self) -> bool {
        self.0.strip_suffix(&suffix.0).is_some_and(|rest| rest.ends_with('.'))
    }
}

impl FromStr for HostName {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        match name_problem(&name) {
            Some(problem) => Err(AddressError::new(text, problem)),
            None => Ok(Self(name)),
        }
    }
}

fn name_problem(name: &str) -> Option<&'static str> {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    Some(if name.contains('/') {
        "is a URL or a range; give the host's name alone, as in example.com"
    } else if is_numeric(name) {
        "is an address; give a name, or tie one to the address with the service NAME:PORT=ADDR:PORT"
    } else if name.contains(':') {
        "has a port; give the host's name alone"
    } else if name.contains('*') {
        "has a misplaced *; only an allowed host takes one, as in *.example.com"
    } else if !name.is_ascii() {
        "is not ASCII; give the name's xn-- form"
    } else if name.len() > 253 || !name.split('.').all(is_label) {
        "is not a host name"
    } else {
        return None;
    })
}

/// Resolvers also take `127.1`, `2130706433` and `0x7f.0x1` for addresses.
fn is_numeric(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    let is_number = match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit()),
    };
    is_number && !name.contains(':') || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostPattern {
    Exact(HostName),
    /// `*.suffix`: the names below the suffix at any depth, and not the suffix itself.
    Below(HostName),
}

impl HostPattern {
    /// Whether `host`, in any letter case, is one of this pattern's names.
    pub fn matches(&self, host: &str) -> bool {
        host.parse().is_ok_and(|name| self.covers(&Self::Exact(name)))
    }

    /// Whether every name of `other` is also one of this pattern's.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Below(suffix), Self::Exact(name) | Self::Below(name)) if name.is_below(suffix) => true,
            _ => self == other,
        }
    }
}

impl FromStr for HostPattern {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        match text.strip_prefix("*.") {
            Some(suffix) => suffix.parse().map(Self::Below),
            None => text.parse().map(Self::Exact),
        }
        .map_err(|error| AddressError::new(text, error.problem))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(name) => name.fmt(f),
            Self::Below(suffix) => write!(f, "*.{suffix}"),
        }
    }
}
