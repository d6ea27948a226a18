//! The omission checker from the command line.
