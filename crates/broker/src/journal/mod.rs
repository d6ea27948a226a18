//! A task's append-only, hash-chained record.
