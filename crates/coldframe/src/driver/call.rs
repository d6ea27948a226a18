//! Calls the model.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use coldframe_model::{Model, Progress, Recorder};
use coldframe_protocol::call::{Operation, Request, ToolCall};
use coldframe_protocol::tools::{Act, Kit, Tool};
use coldframe_protocol::{Event, Spent};

use super::Worksite;
use crate::exit::usage;
use crate::{FrontEnd, Update};

pub(super) struct Caller {
    model: Option<Box<dyn Model>>,
    /// A recording that has yet to be wrapped around the model.
    record: Option<PathBuf>,
    /// The last reply's calls before redaction.
    calls: Vec<ToolCall>,
}

impl Caller {
    pub fn new(model: Option<Box<dyn Model>>, record: Option<PathBuf>) -> Self {
        Self { model, record, calls: Vec::new() }
    }

    /// Put off until it is needed, so that cancelling a task takes no key.
    pub fn connect(&mut self, site: &Worksite) -> Result<&mut dyn Model> {
        let mut model = match self.model.take() {
            Some(model) => model,
            None => {
                let unnamed = "no model is named. Pass --model PROVIDER:NAME or set COLDFRAME_MODEL; `coldframe demo` needs none";
                let spec = site.policy.model.as_deref().ok_or_else(|| usage(unnamed))?;
                coldframe_model::connect(spec, site.policy.base_url.as_deref()).map_err(usage)?
            }
        };
        if let Some(path) = self.record.take() {
            model = Box::new(
                Recorder::new(model, &path)
                    .with_context(|| format!("cannot record to {}", path.display()))?,
            );
        }
        Ok(self.model.insert(model).as_mut())
    }

    pub fn call(
        &mut self,
        request: &Request,
        spent: Spent,
        site: &Worksite,
        cancel: &AtomicBool,
        front: &mut dyn FrontEnd,
    ) -> Result<Event> {
        let model = self.connect(site)?;
        let calling = Update::Calling { operation: request.operation, spent };
        front.show(&calling);
        let mut progress = |progress| match progress {
            Progress::Text(text) => front.show(&Update::Delta { text }),
            Progress::Retrying { wait, why } => {
                front.show(&Update::Notice {
                    text: format!("{}; trying again in {wait:.1?}", *site.redactor().text(&why)),
                });
                front.show(&calling);
            }
        };
        Ok(match model.complete(&site.redactor().value(request.clone()), &mut progress, cancel) {
            Ok(reply) => {
                self.calls.clone_from(&reply.turn.calls);
                if request.operation == Operation::Execute
                    && !self.calls.is_empty()
                    && !reply.turn.text.trim().is_empty()
                {
                    front.show(&Update::Said { text: reply.turn.text.clone() });
                }
                Event::Replied { reply, millis: 0 }
            }
            Err(failure) => Event::CallFailed(failure),
        })
    }

    /// The call as the model wrote it. The journal's copy is redacted, which would spoil a made-up token that
    /// the model puts in a test.
    pub fn as_written(&self, position: usize) -> Option<Act> {
        match Kit::Execute.parse(self.calls.get(position)?) {
            Ok(Tool::Act(act)) => Some(act),
            _ => None,
        }
    }
}
