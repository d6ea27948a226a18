//! Red, green, oracles and receipts on real projects.
