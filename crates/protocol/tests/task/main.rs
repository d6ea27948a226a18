//! The state machine, driven through a simulated world.

mod context;
mod execution;
mod gates;
mod random;
mod wording;
mod world;
