//! Exit statuses that do not come from a task's outcome.

/// A provider or harness fault.
pub const FAULT: u8 = 4;
pub const USAGE: u8 = 64;
