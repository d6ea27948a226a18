//! The pure decisions behind coldframe's floor: addresses, policy, refusals and redaction.

pub mod address;
mod as_text;
mod catalogue;
pub mod env_file;
pub mod permit;
pub mod policy;
pub mod redact;
pub mod refusal;
pub mod spliced;
