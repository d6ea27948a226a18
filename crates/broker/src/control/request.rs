//! `coldframe request`: the agent asks, the operator is handed the command that grants it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use coldframe_floor::policy::{Grant, GrantError, SharedPolicy};
use coldframe_floor::redact::Redactor;
use coldframe_floor::refusal::{Level, Next, Refusal, Token};
use coldframe_hostfs::workspace::Workspace;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::{Entry, Grants};

pub(super) const NAME: &str = "request";

/// Characters of a request that reach the operator.
const LONGEST: usize = 1_000;
/// Requests that reach the operator from one jail.
const MOST: usize = 100;

/// A grant's two words, or the kind `help` with a message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub kind: String,
    pub value: String,
}

impl Request {
    /// Sends it from inside the jail, and returns what to tell the agent.
    pub fn send(&self) -> io::Result<String> {
        Ok(serde_json::from_value(super::call(NAME, serde_json::to_value(self)?)?)?)
    }
}

pub(super) fn handler(
    workspace: &Workspace,
    policy: SharedPolicy,
    requests: Arc<Mutex<Vec<Refusal>>>,
) -> impl Fn(Value) -> Value + Send + Sync + use<> {
    let grants = Grants::of(workspace);
    let count = AtomicUsize::new(0);
    move |request| {
        let Request { kind, value } = serde_json::from_value(request).unwrap_or_default();
        let value = Redactor::default().text(&value).chars().take(LONGEST).collect::<String>();
        let grant = match Grant::parse(&kind, &value) {
            // Trust goes to content that the operator has read, never to a hash that the agent supplies.
            Ok(Grant::Project(_)) => None,
            Ok(grant) => Some(grant),
            Err(GrantError::Frozen(_) | GrantError::Invalid(_)) => None,
        };
        let amended =
            grant.as_ref().map(|grant| policy.write().unwrap_or_else(PoisonError::into_inner).amend(grant));
        let refusal = match amended {
            Some(Ok(())) => return format!("The {kind} limit is set, as far as the ceiling allows.").into(),
            Some(Err(gated)) => gated,
            None => message(&kind, &value),
        };
        if count.fetch_add(1, Ordering::Relaxed) >= MOST {
            return "The operator has your earlier requests. Put this one in your summary, and go on.".into();
        }
        if let Some(grant) = grant {
            // The operator is told below in any case; the journal only keeps it for `coldframe allow` to list.
            let _ = grants.append(Entry::Request { grant });
        }
        let reply = match refusal.next().run().strip_prefix("coldframe allow ") {
            Some(grant) => {
                format!("The operator has your request, and can grant it with: coldframe allow {grant}")
            }
            None => "The operator has your message.".into(),
        };
        let mut requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
        if !requests.contains(&refusal) {
            requests.push(refusal);
        }
        format!("{reply}\nGo on with the rest of the work, and say in your summary what is waiting on this.")
            .into()
    }
}

/// The agent's words stay the subject. They never become a command for the operator to run.
fn message(kind: &str, value: &str) -> Refusal {
    let about =
        Grant::kinds().find(|known| *known == kind).map(|kind| format!("{kind} ")).unwrap_or_default();
    let next = Next::operator(
        "The agent asks for your help. This shows the rules in force.",
        "coldframe policy show",
    );
    Refusal::new(Token::WidenGated, format!("the agent says: {about}{value}"), Level::Operator, next)
}
