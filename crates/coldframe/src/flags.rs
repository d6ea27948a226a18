//! The flags that set policy for one run.
