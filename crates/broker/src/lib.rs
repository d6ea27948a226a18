//! coldframe's trusted IO: commands, files, egress, snapshots and the journal.

pub mod control;
pub mod files;
pub mod gateway;
mod git_index;
pub mod guard;
pub mod journal;
pub mod policy;
pub mod relay;
pub mod secrets;
pub mod session;
pub mod snapshot;
mod spliced;
pub mod tasks;
pub mod workspace;
