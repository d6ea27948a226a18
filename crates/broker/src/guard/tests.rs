//! The guard against real git.
