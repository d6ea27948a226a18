//! Secrets and protected paths.
