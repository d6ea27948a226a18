//! Red, green and the project's check, as coldframe sees them run.

mod change;
mod detect;
mod failures;
mod findings;
mod oracle;
mod receipt;
mod scratch;
mod verify;

pub use detect::detect_check;
pub use findings::checker;
pub use receipt::{Mismatch, Receipt};
pub use verify::{Error, Witness};
