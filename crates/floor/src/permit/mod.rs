//! The floor's decision on one action.
