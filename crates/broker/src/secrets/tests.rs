//! Secrets on real files.
