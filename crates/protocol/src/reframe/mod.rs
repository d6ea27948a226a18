//! Rewrites negative idioms as the target that they imply.
