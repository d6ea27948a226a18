//! Red, green and the project's check, as coldframe sees them run.
