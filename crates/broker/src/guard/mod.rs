//! Protects what the host would later run on its own.
