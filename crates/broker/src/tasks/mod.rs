//! Where tasks are stored, and which one holds the workspace.
