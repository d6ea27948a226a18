//! Safe access, from the host, to a tree that an agent can write.

pub mod git;
pub mod nofollow;
pub mod state;
pub mod workspace;
