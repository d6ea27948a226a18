//! Routing on this machine: the model's reading of a request, weighed against the declarations.

use std::collections::HashMap;

use crate::catalogue::{Catalogue, Scope};
use crate::model::{Base, Meaning, Model, Reading, Tokens};
use crate::verdict::{Distribution, MIN_CONFIDENCE};
use crate::{Boundary, Declarations, Error, Route, Verdict};

pub(crate) struct Local {
    model: Model,
    catalogue: Catalogue,
    /// The operator's examples that have been encoded so far.
    meanings: HashMap<String, Meaning>,
}

impl Local {
    pub(crate) fn new(base: Base) -> Self {
        Self { model: Model::new(base), catalogue: Catalogue::built_in(), meanings: HashMap::new() }
    }

    pub(crate) fn route(&mut self, text: &str, declarations: &Declarations) -> Result<Verdict, Error> {
        let scope = self.catalogue.resolve(declarations)?;
        let tokens = self.model.tokenize(text);
        if !tokens.are_legible() {
            return Ok(Verdict::UNROUTED);
        }
        let reading = self.model.read(&tokens);
        // The boundaries' chances are far from independent, so doubts about several never add up to a block.
        let mut likeliest = 0.0_f32;
        for boundary in declarations.boundaries() {
            let crossed = match boundary {
                Boundary::Cutoff => declarations
                    .cutoff
                    .map_or(0.0, |cutoff| reading.factual * self.model.chance_after(&tokens, cutoff)),
                Boundary::Network => reading.live,
                Boundary::Scope => self.chance_outside(&scope, &tokens, &reading),
            };
            let verdict = distribution(&reading, crossed).gate(Some(boundary));
            if verdict.route != Route::ApplyProtocol {
                return Ok(verdict);
            }
            likeliest = likeliest.max(crossed);
        }
        Ok(distribution(&reading, likeliest).gate(None))
    }

    fn chance_outside(&mut self, scope: &Scope, tokens: &Tokens, reading: &Reading) -> f32 {
        let outside = scope.chance_outside(&reading.topics);
        // Examples can only let a request in, so they are encoded only for one that would be blocked.
        if outside < MIN_CONFIDENCE || scope.examples.is_empty() {
            return outside;
        }
        let Self { model, meanings, .. } = self;
        for example in scope.examples.iter().copied().flatten() {
            meanings.entry(example.clone()).or_insert_with(|| model.meaning(&model.tokenize(example)));
        }
        let request = model.meaning(tokens);
        let chance =
            |examples: &&[String]| model.chance_alike(&request, examples.iter().map(|text| &meanings[text]));
        outside * (1.0 - scope.examples.iter().map(chance).fold(0.0, f32::max))
    }
}

fn distribution(reading: &Reading, crossed: f32) -> Distribution {
    // Both kinds of conversation get a direct reply, so doubt between them is no reason to open a task.
    let conversation = reading.discussion + reading.small_talk;
    let (discussion, small_talk) =
        if reading.discussion > reading.small_talk { (conversation, 0.0) } else { (0.0, conversation) };
    Distribution([reading.task * (1.0 - crossed), discussion, small_talk, reading.task * crossed])
}
