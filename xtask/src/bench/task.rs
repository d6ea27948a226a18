//! Whole tasks against an instant mock.

use super::{Bench, Row};

pub fn run(_bench: &Bench) -> anyhow::Result<Vec<Row>> {
    anyhow::bail!("this benchmark is not built yet")
}
