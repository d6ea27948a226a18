//! Stands between a wrapped client and its model, holding the real key.
