//! The five-point review of text that a model will read.

use std::fmt;

use coldframe_floor::refusal::Token;
use serde::Serialize;

use super::grammar::among;
use super::{Outcome, judge, sentences};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Point {
    LimitsInTheFloor,
    LocalWorkOpen,
    Affirmative,
    RefusalsLeadOn,
    Witnessed,
}

impl Point {
    pub const ALL: [Point; 5] = [
        Point::LimitsInTheFloor,
        Point::LocalWorkOpen,
        Point::Affirmative,
        Point::RefusalsLeadOn,
        Point::Witnessed,
    ];
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Point::LimitsInTheFloor => "limits sit in the floor, not in prose",
            Point::LocalWorkOpen => "local work is open",
            Point::Affirmative => "wording is affirmative",
            Point::RefusalsLeadOn => "each refusal has a token and a next action",
            Point::Witnessed => "completion has a witness",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub point: Point,
    /// The sentence or rule at fault.
    pub subject: String,
    pub advice: String,
}

/// Reviews prose by its words, so it finds the usual faults and can miss others.
pub fn review(text: &str, trunk: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for sentence in sentences::find(text).into_iter().map(|range| &text[range]) {
        let words = sentences::words(sentence);
        let says = |list| words.iter().any(|word| among(list, word));
        let mut find = |point, advice: &str| {
            findings.push(Finding { point, subject: sentence.into(), advice: advice.into() })
        };
        let outcome = judge(sentence, trunk);
        let negative = !matches!(outcome, Outcome::Affirmative);
        if negative && says("outside network internet secrets credentials sudo push touch modify edit delete")
        {
            find(
                Point::LimitsInTheFloor,
                "The floor holds writes, network and secrets. For the rest use `protect` or `deny_commands`.",
            );
        }
        let asks = says("permission approval") || says("ask") && says("before first");
        if asks
            && says(
                "edit editing edits run running read reading command commands file files commit committing",
            )
        {
            find(Point::LocalWorkOpen, "Local work is jailed and can be undone, so let it run unasked.");
        }
        match outcome {
            Outcome::Affirmative => {}
            Outcome::Applied(better) => find(Point::Affirmative, &format!("Write: {better}")),
            Outcome::Kept | Outcome::Left => find(Point::Affirmative, "Say what to do instead."),
        }
        let leads_on =
            sentence.contains('`') && Token::ALL.iter().any(|token| sentence.contains(token.name()));
        if says("refuse decline reject deny") && says("request requests task tasks to") && !leads_on {
            find(
                Point::RefusalsLeadOn,
                "Make it a rule or a `scope`, so that the refusal names a token and a command.",
            );
        }
        let on_trust = says("think believe feel confident assume seems looks");
        if on_trust && says("done finished finish complete works pass") {
            find(Point::Witnessed, "Set `check`, and let its exit status say when the work is done.");
        }
    }
    findings
}
