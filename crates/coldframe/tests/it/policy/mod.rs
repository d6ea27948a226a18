//! Policy from the command line.
