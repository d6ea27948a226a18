//! A coldframe task as a pure state machine.

pub mod call;
pub mod reframe;
pub mod watch;
