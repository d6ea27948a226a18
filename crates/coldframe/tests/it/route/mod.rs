//! System 1 from the command line.
