//! Routes, and the gate that an answer must pass before it may turn a request away.

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) const MIN_CONFIDENCE: f32 = 0.85;
const MIN_MARGIN: f32 = 0.40;
const MAX_ENTROPY: f32 = 0.35;

/// Where a request goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Route {
    /// A task.
    ApplyProtocol,
    /// A question about coldframe.
    ProtocolDiscussion,
    /// Small talk.
    Bypass,
    /// Outside a declared boundary.
    BlockedByHigherPriority,
}

impl Route {
    pub(crate) const ALL: [Self; 4] =
        [Self::ApplyProtocol, Self::ProtocolDiscussion, Self::Bypass, Self::BlockedByHigherPriority];
}

/// The declaration that blocked a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    Scope,
    Network,
    Cutoff,
}

impl fmt::Display for Boundary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The router's answer, after the gate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub route: Route,
    /// Set exactly when the request is blocked.
    pub boundary: Option<Boundary>,
    /// The probability of `route`. It is low for a request that proceeds only because the router is unsure.
    pub confidence: f32,
}

impl Verdict {
    /// What holds when no classifier answered.
    pub const UNROUTED: Self = Self { route: Route::ApplyProtocol, boundary: None, confidence: 0.0 };
}

/// A probability for each of [`Route::ALL`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Distribution(pub(crate) [f32; 4]);

impl Distribution {
    /// Anything short of a sure answer is a task. `boundary` is the one that a block would name.
    pub(crate) fn gate(self, boundary: Option<Boundary>) -> Verdict {
        match self.sure_route() {
            Some(Route::BlockedByHigherPriority) if boundary.is_some() => {
                self.verdict(Route::BlockedByHigherPriority, boundary)
            }
            Some(route @ (Route::Bypass | Route::ProtocolDiscussion)) => self.verdict(route, None),
            _ => self.verdict(Route::ApplyProtocol, None),
        }
    }

    pub(crate) fn verdict(self, route: Route, boundary: Option<Boundary>) -> Verdict {
        Verdict { route, boundary, confidence: (self.0[route as usize] * 1e4).round() / 1e4 }
    }

    fn sure_route(self) -> Option<Route> {
        let mut ranked = Route::ALL.map(|route| (self.0[route as usize], route));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let [(best, route), (second, _), ..] = ranked;
        (best >= MIN_CONFIDENCE && best - second >= MIN_MARGIN && self.entropy() <= MAX_ENTROPY)
            .then_some(route)
    }

    /// From 0 for certainty to 1 for four equal chances.
    fn entropy(self) -> f32 {
        self.0.iter().filter(|&&p| p > 0.0).map(|&p| -p * libm::log2f(p) / 2.0).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(probabilities: [f32; 4]) -> Route {
        Distribution(probabilities).gate(Some(Boundary::Scope)).route
    }

    #[test]
    fn each_threshold_alone_keeps_a_request_a_task() {
        assert_eq!(route([0.15, 0.0, 0.0, 0.85]), Route::BlockedByHigherPriority);
        assert_eq!(route([0.16, 0.0, 0.0, 0.84]), Route::ApplyProtocol, "confidence");
        assert_eq!(route([0.05, 0.05, 0.04, 0.86]), Route::ApplyProtocol, "entropy");
        assert_eq!(route([0.6, 0.0, 0.0, 0.95]), Route::ApplyProtocol, "margin");
    }

    #[test]
    fn direct_replies_pass_the_same_gate() {
        assert_eq!(route([0.1, 0.0, 0.9, 0.0]), Route::Bypass);
        assert_eq!(route([0.1, 0.9, 0.0, 0.0]), Route::ProtocolDiscussion);
        assert_eq!(route([0.3, 0.0, 0.7, 0.0]), Route::ApplyProtocol);
    }

    #[test]
    fn a_block_needs_a_boundary() {
        assert_eq!(Distribution([0.0, 0.0, 0.0, 1.0]).gate(None), Verdict::UNROUTED);
    }
}
