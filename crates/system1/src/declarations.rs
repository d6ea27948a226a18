//! What a deployment declares. A boundary that is left out never blocks.

use std::collections::BTreeMap;
use std::fmt;

use crate::Boundary;

#[derive(Debug, Clone, Default)]
pub struct Declarations {
    /// The topics served. Empty means any.
    pub scope: Vec<String>,
    /// The operator's example requests, by topic. They define a new topic or widen a built-in one.
    pub examples: BTreeMap<String, Vec<String>>,
    pub offline: bool,
    pub cutoff: Option<Month>,
}

impl Declarations {
    /// The most specific comes first, since a question about next year's news crosses all three.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = Boundary> {
        [
            (Boundary::Cutoff, self.cutoff.is_some()),
            (Boundary::Network, self.offline),
            (Boundary::Scope, !self.scope.is_empty()),
        ]
        .into_iter()
        .filter_map(|(boundary, declared)| declared.then_some(boundary))
    }
}

/// A calendar month; `month` runs from 1 to 12.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Month {
    pub year: u16,
    pub month: u8,
}

impl fmt::Display for Month {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:04}-{:02}", self.year, self.month)
    }
}
