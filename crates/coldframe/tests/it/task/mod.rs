//! Tasks, from request to result.

mod faults;
mod floor;
mod gates;
mod interactive;
mod long;
mod published;
mod routing;
pub mod support;
