//! The jail's only way to the network.
