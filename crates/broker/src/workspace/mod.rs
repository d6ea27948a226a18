//! Finds the workspace and coldframe's own folders.
