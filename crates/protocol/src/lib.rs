//! A coldframe task as a pure state machine.
//!
//! [`Task::handle`] takes an [`Event`], and [`Task::next`] says which [`Effect`] is due. Nothing here reads a
//! clock, a file or a socket, so the events of a journal rebuild the same task in any process.

mod artifact;
mod budget;
pub mod call;
mod effect;
mod event;
pub mod evidence;
mod ledger;
pub mod prompts;
mod record;
pub mod reframe;
mod reply;
mod task;
pub mod tools;
mod transcript;
pub mod watch;

pub use artifact::{Artifact, Confirmed, Draft, Proposal};
pub use budget::{Budget, Spent};
pub use effect::{Closure, Effect, Notice, Outcome, Wait};
pub use event::{Confirmer, Event, Input, Observation, Opening, Routing, Settings, Survey};
pub use record::{Record, Trace, Tracer};
pub use task::{Rejected, Task};
