//! The floor and the open workspace under `exec`.
