//! The four policy levels and how they combine.
