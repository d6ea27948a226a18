//! Exit statuses that do not come from a task's outcome.

/// A provider or harness fault.
pub const FAULT: u8 = 4;
pub const USAGE: u8 = 64;

/// A mistake in the command line or in a file that the user wrote. It ends the process with [`USAGE`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Marks an error as the user's to correct.
pub fn usage(error: impl std::fmt::Display) -> anyhow::Error {
    UsageError(error.to_string()).into()
}
