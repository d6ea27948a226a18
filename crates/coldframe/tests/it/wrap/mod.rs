//! Installed agents on the floor.
