//! Stops secrets on their way out, swaps stand-ins toward their hosts, and keeps real values from coming back.

mod body;
mod coding;
mod format;
mod frames;
#[cfg(feature = "fuzz")]
pub(super) mod fuzz;
mod issued;
mod request;
mod response;
mod scrub;
mod swap;
mod websocket;

use std::sync::Arc;

use coldframe_floor::address::HostName;
use coldframe_floor::redact::{Leak, Redactor, Screen};
use coldframe_floor::refusal::Refusal;

pub(super) use self::body::{Body, whole};
use self::format::Format;
pub(super) use self::issued::IssuedTokens;
pub(super) use self::request::request;
pub(super) use self::response::response;
use self::scrub::Scrubber;
use self::swap::Swap;
pub(super) use self::websocket::websocket;
use super::egress::{Egress, Route};
use super::stop::Stop;

/// What applies to one exchange with one host.
pub(super) struct Rules {
    host: HostName,
    redactor: Arc<Redactor>,
    /// The names of the secrets that the operator bound to this host.
    bound: Vec<String>,
    /// Empty where the real values would cross the internet in the clear.
    swaps: Vec<Swap>,
    /// Present when the host may know real values.
    scrubber: Option<Scrubber>,
    issued: Arc<IssuedTokens>,
    /// What this host sends is not open to everyone.
    confidential: bool,
}

impl Rules {
    pub(super) fn new(egress: &Egress, host: &HostName, route: &Route, tls: bool) -> Self {
        let policy = egress.policy.read().unwrap();
        let bindings =
            policy.secrets.iter().filter(|(_, hosts)| hosts.iter().any(|it| it.matches(host.as_str())));
        let mut bound: Vec<String> = bindings.map(|(name, _)| name.clone()).collect();
        drop(policy);
        let known = egress.secrets.swaps().into_iter().filter(|swap| bound.contains(&swap.name));
        let mut swaps: Vec<_> =
            known.map(|swap| Swap { stand_in: swap.stand_in, value: swap.value }).collect();
        let scrubber = (!swaps.is_empty()).then(|| Scrubber::new(&swaps));
        let confidential = route.is_service() || !swaps.is_empty();
        if !tls && !route.is_service() {
            swaps.clear();
            bound.clear();
        }
        let (redactor, issued) = (egress.secrets.redactor(), egress.issued.clone());
        Self { host: host.clone(), redactor, bound, swaps, scrubber, issued, confidential }
    }

    fn is_allowed_out(&self, name: &str, secret: &[u8]) -> bool {
        self.bound.iter().any(|bound| bound == name) || self.issued.is_allowed_to(secret, &self.host)
    }

    fn check(&self, bytes: &[u8]) -> Result<(), Stop> {
        let found = self.redactor.find(bytes);
        match found.iter().find(|found| !self.is_allowed_out(found.name, &bytes[found.range.clone()])) {
            Some(secret) => Err(self.leak(Leak { name: secret.name.into() })),
            None => Ok(()),
        }
    }

    /// [`check`](Self::check), for bytes that arrive in pieces.
    fn screen(self: &Arc<Self>) -> Screen<Arc<Redactor>> {
        let rules = self.clone();
        Screen::new(self.redactor.clone()).except(move |name, secret| rules.is_allowed_out(name, secret))
    }

    fn leak(&self, leak: Leak) -> Stop {
        Refusal::secret_leak(self.host.as_str(), &leak.name).into()
    }
}
