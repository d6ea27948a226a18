//! Syntax-tree rules that find code which should have been left out.
