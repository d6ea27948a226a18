//! A session: one jail with its guard, relay, policy and file tools.

pub mod control;
pub mod files;
pub mod policy;
pub mod session;
pub mod usage;
