//! The manual's commands and generated pages.
