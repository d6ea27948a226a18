//! Loads policy from its files.
