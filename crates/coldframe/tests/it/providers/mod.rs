//! Whole tasks over each provider's wire format.
