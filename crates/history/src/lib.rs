//! What coldframe keeps of each task: its folder, its journal, its snapshots and its worktree.

pub mod journal;
pub mod snapshot;
pub mod tasks;
pub mod worktree;
