//! Hand a task to a coding agent and walk away.

#[doc(hidden)]
pub mod cli;
mod commands;
mod exit;
mod flags;
mod printable;
