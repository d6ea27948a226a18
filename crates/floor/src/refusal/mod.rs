//! The closed vocabulary of refusals.
