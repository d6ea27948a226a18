//! The relay, with real tools.
