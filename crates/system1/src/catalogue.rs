//! The topics that a scope may name.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Declarations, Error};

#[derive(Deserialize)]
pub(crate) struct Catalogue {
    /// In the order of the model's outputs.
    topics: Vec<String>,
    /// For requests whose subject the model cannot tell, such as "try again".
    always_served: Vec<String>,
    groups: BTreeMap<String, Vec<String>>,
}

/// A declared scope, resolved.
pub(crate) struct Scope<'a> {
    /// For each built-in topic, whether it is served.
    served: Vec<bool>,
    /// The operator's examples, for each served topic that has some.
    pub(crate) examples: Vec<&'a [String]>,
}

impl Catalogue {
    pub(crate) fn built_in() -> Self {
        serde_json::from_str(include_str!("../model/catalogue.json"))
            .expect("the built-in catalogue is valid")
    }

    pub(crate) fn resolve<'a>(&self, declarations: &'a Declarations) -> Result<Scope<'a>, Error> {
        let examples_of =
            |name: &String| declarations.examples.get(name).filter(|examples| !examples.is_empty());
        let mut names = self.always_served.clone();
        for name in declarations.scope.iter().map(|name| name.to_lowercase()) {
            if let Some(members) = self.groups.get(&name) {
                names.extend_from_slice(members);
            } else if !self.topics.contains(&name) && examples_of(&name).is_none() {
                return Err(Error::UnknownTopic { name, known: self.names(declarations).join(", ") });
            }
            names.push(name);
        }
        Ok(Scope {
            served: self.topics.iter().map(|topic| names.contains(topic)).collect(),
            examples: names.iter().filter_map(examples_of).map(Vec::as_slice).collect(),
        })
    }

    fn names<'a>(&'a self, declarations: &'a Declarations) -> Vec<&'a str> {
        let topics = self.topics.iter().filter(|topic| !self.always_served.contains(topic));
        let mut names: Vec<_> = topics
            .chain(self.groups.keys())
            .chain(declarations.examples.keys())
            .map(String::as_str)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl Scope<'_> {
    /// The probability that falls on built-in topics that are not served.
    pub(crate) fn chance_outside(&self, topics: &[f32]) -> f32 {
        topics
            .iter()
            .zip(&self.served)
            .filter(|(_, served)| !**served)
            .fold(0.0, |sum, (chance, _)| sum + chance)
    }
}
