//! A model behind a provider's API: one call, with its retries.

mod fault;
mod reasoning;
mod reply;
mod request;
mod transport;

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use coldframe_floor::redact::Redacted;
use coldframe_protocol::call::{Failure, FailureKind, Reply, Request};
use futures_util::future::{Either, select};
use url::{Host, Url};

use self::fault::{Fault, Remedy};
use self::request::Extras;
use self::transport::Transport;
use crate::{ConnectError, Model, Progress, Provider};

/// How long a [`Remote`] keeps trying.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub attempts: u32,
    /// The wait after the first failure. It doubles after each one, unless the server names a wait.
    pub first_wait: Duration,
    /// A server that asks for a longer wait ends the call.
    pub longest_wait: Duration,
    /// The silence that ends an attempt. A model on a CPU can take minutes to read a long prompt.
    pub stall: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self { attempts: 5, first_wait: seconds(1), longest_wait: seconds(300), stall: seconds(600) }
    }
}

/// Which model is called, and where.
struct Target {
    provider: Provider,
    name: String,
    endpoint: Url,
    key: Option<String>,
}

impl Target {
    fn spec(&self) -> String {
        format!("{}:{}", self.provider.name(), self.name)
    }

    fn is_local(&self) -> bool {
        match self.endpoint.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
    }
}

/// A provider's model. [`connect`](crate::connect) makes one from a spec and the environment.
pub struct Remote {
    target: Target,
    patience: Patience,
    /// What the server accepted last time. `None` until it has answered.
    accepted: Option<Extras>,
    transport: Option<Transport>,
}

impl Remote {
    pub fn new(
        provider: Provider,
        name: &str,
        base_url: Option<&str>,
        key: Option<&str>,
    ) -> Result<Self, ConnectError> {
        let endpoint = provider.endpoint(base_url)?;
        let target = Target { provider, name: name.to_owned(), endpoint, key: key.map(str::to_owned) };
        let variable = provider.key_variable();
        match key {
            None if base_url.is_none() && !target.is_local() => {
                Err(ConnectError::NoKey { provider: provider.name(), variable })
            }
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(ConnectError::BadKey { variable })
            }
            _ => Ok(Self { target, patience: Patience::default(), accepted: None, transport: None }),
        }
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    async fn persist(
        &self,
        client: &genai::Client,
        request: &Request,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Reply, Extras), Fault> {
        let Patience { attempts, first_wait, longest_wait, stall } = self.patience;
        let mut extras = self.accepted.unwrap_or(Extras::ALL);
        let mut attempt = 1;
        loop {
            let fault = match reply::receive(client, &self.target, request, extras, stall, progress).await {
                Ok(reply) => return Ok((reply, extras)),
                Err(fault) => fault,
            };
            let wait = match fault.remedy {
                Remedy::None => return Err(fault),
                // A local server that was never up is not about to come back.
                Remedy::Reconnect if self.target.is_local() && self.accepted.is_none() => return Err(fault),
                Remedy::Simplify => {
                    let Some((fewer, dropped)) = extras.without(&fault.cause) else { return Err(fault) };
                    extras = fewer;
                    let why = format!("{}; going on without {dropped}", fault.describe(&self.target));
                    progress(Progress::Retrying { wait: Duration::ZERO, why });
                    continue;
                }
                _ if attempt >= attempts => return Err(fault.noting(&format!("tried {attempt} times"))),
                Remedy::WaitFor(wait) if wait > longest_wait => {
                    return Err(fault.noting(&format!("the server asks for a wait of {} s", wait.as_secs())));
                }
                Remedy::WaitFor(wait) => wait,
                Remedy::Retry | Remedy::Reconnect => {
                    first_wait.saturating_mul(2u32.saturating_pow(attempt - 1)).min(longest_wait)
                }
            };
            progress(Progress::Retrying { wait, why: fault.describe(&self.target) });
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }
}

impl Model for Remote {
    fn complete(
        &mut self,
        request: &Redacted<Request>,
        progress: &mut dyn FnMut(Progress),
        cancel: &AtomicBool,
    ) -> Result<Reply, Failure> {
        let transport = self.transport.take().map_or_else(|| Transport::start(&self.target), Ok)?;
        let outcome = transport.block_on(async {
            match select(pin!(cancelled(cancel)), pin!(self.persist(transport.client(), request, progress)))
                .await
            {
                Either::Left(_) => {
                    Err(Failure { kind: FailureKind::Interrupted, message: "interrupted".into() })
                }
                Either::Right((outcome, _)) => outcome.map_err(|fault| fault.into_failure(&self.target)),
            }
        });
        self.transport = Some(transport);
        let (reply, extras) = outcome?;
        self.accepted = Some(extras);
        Ok(reply)
    }
}

async fn cancelled(cancel: &AtomicBool) {
    while !cancel.load(Ordering::Relaxed) {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
