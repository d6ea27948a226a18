//! Red, green, oracles and receipts on real projects.

mod honest;
mod misbehaving;
mod projects;
mod receipts;

pub const PYTEST: &str = "pytest==8.3.4";
