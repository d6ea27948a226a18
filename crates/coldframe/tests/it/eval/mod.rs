//! Evaluation suites.
