//! One live jail with everything that serves it.
