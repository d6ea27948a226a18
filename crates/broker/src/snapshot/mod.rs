//! A private store of workspace states.
