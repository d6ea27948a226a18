//! Keeps the user's secrets out of the jail.
