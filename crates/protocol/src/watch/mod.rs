//! Notices effort that brings no progress.
