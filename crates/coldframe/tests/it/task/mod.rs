//! Tasks, from request to result.
