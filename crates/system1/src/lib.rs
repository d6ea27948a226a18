//! coldframe's local request router.
