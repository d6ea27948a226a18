//! Past tasks: log, show, diff, undo and report.
