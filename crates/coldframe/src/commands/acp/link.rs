//! The connection to the editor, as blocking calls for the thread that runs a turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, PermissionOption, RequestPermissionOutcome,
    RequestPermissionRequest, SessionId, SessionNotification, SessionUpdate, ToolCallUpdate,
};
use agent_client_protocol::{Client, JsonRpcRequest};
use tokio::runtime::Handle;
use tokio::sync::Notify;

/// Ends one turn, whether it is working or waiting for the user.
#[derive(Default)]
pub struct Stop {
    /// The driver's own flag, which it lowers once it has stopped.
    pub interrupt: Arc<AtomicBool>,
    raised: AtomicBool,
    wake: Notify,
}

impl Stop {
    pub fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        self.interrupt.store(true, Ordering::SeqCst);
        self.wake.notify_one();
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }
}

pub struct Link {
    connection: ConnectionTo<Client>,
    session: SessionId,
    offers_forms: bool,
    runtime: Handle,
    pub stop: Arc<Stop>,
}

impl Link {
    pub fn new(connection: ConnectionTo<Client>, session: SessionId, offers_forms: bool) -> Self {
        Self { connection, session, offers_forms, runtime: Handle::current(), stop: Arc::default() }
    }

    pub fn send(&self, update: SessionUpdate) {
        // An editor that has gone stops the turn by another path, and the journal has everything.
        let _ = self.connection.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    /// The ID of the option that the user picks.
    pub fn choose(&self, subject: ToolCallUpdate, options: Vec<PermissionOption>) -> Option<Arc<str>> {
        match self.request(RequestPermissionRequest::new(self.session.clone(), subject, options))?.outcome {
            RequestPermissionOutcome::Selected(selected) => Some(selected.option_id.0),
            _ => None,
        }
    }

    /// The user's words, if the editor has forms and they fill this one in.
    pub fn ask(&self, question: &str) -> Option<String> {
        if !self.offers_forms {
            return None;
        }
        let scope = ElicitationSessionScope::new(self.session.clone());
        let form = ElicitationFormMode::new(scope, ElicitationSchema::new().string("reply", true));
        let ElicitationAction::Accept(filled) =
            self.request(CreateElicitationRequest::new(form, question))?.action
        else {
            return None;
        };
        match filled.content?.remove("reply")? {
            ElicitationContentValue::String(reply) if !reply.trim().is_empty() => Some(reply),
            _ => None,
        }
    }

    /// `None` if the turn is stopped first, or the editor fails to answer.
    fn request<R: JsonRpcRequest>(&self, request: R) -> Option<R::Response> {
        if self.stop.is_raised() {
            return None;
        }
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.stop.wake.notified() => None,
                response = self.connection.send_request(request).block_task() => response.ok(),
            }
        })
    }
}
