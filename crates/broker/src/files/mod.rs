//! The file tools: read, search, write and edit.
