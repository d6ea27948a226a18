//! Chooses the rules for a file and turns their matches into a report.

use std::path::Path;

use crate::custom::{self, Custom, RuleFile};
use crate::languages::Language;
use crate::manifest::Manifest;
use crate::novelty::{self, Diff, Version};
use crate::report::{Finding, Notice, Report};
use crate::rule::{RULES, Rule, RuleSet};
use crate::scan::{Hit, Scanned};
use crate::source::{Lines, decode};
use crate::suppression::excuses;
use crate::{Error, walk};

/// A larger file gets a notice, so a caller need read only one byte more than this.
pub const MAX_FILE_BYTES: usize = 16 << 20;

pub struct Checker {
    rules: RuleSet,
    custom: Vec<Custom>,
    /// The rules that are on and do not bind.
    advisory: Vec<String>,
}

impl Checker {
    /// `forbid` names built-in rules or rules in `rule_files`, in any letter case.
    pub fn new(forbid: &[String], rule_files: &[RuleFile]) -> Result<Self, Error> {
        let mut custom = custom::load(rule_files)?;
        let known: Vec<&str> = RULES.iter().copied().chain(custom.iter().map(Custom::id)).collect();
        let forbid = forbid.iter().map(|name| resolve(name, &known)).collect::<Result<Vec<_>, _>>()?;
        let is_forbidden = |name: &str| forbid.iter().any(|forbidden| forbidden == name);
        custom.retain(|rule| !rule.is_off() || is_forbidden(rule.id()));
        let advisory = (custom.iter().filter(|rule| rule.is_advice()).map(Custom::id))
            .chain([Rule::RedundantGuard.name()])
            .filter(|name| !is_forbidden(name))
            .map(String::from)
            .collect();
        let rules =
            forbid.iter().filter_map(|name| Rule::named(name)).fold(RuleSet::ALWAYS_ON, RuleSet::with);
        Ok(Self { rules, custom, advisory })
    }

    /// The name and summary of each rule that is on.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &str)> {
        let built_in = Rule::ALL.iter().filter(|rule| self.rules.has(**rule));
        (built_in.map(|rule| (rule.name(), rule.summary())))
            .chain(self.custom.iter().map(|rule| (rule.id(), rule.summary())))
    }

    /// Whether any rule looks at a file of this name. Other files need not be read.
    pub fn reads(&self, path: impl AsRef<Path>) -> bool {
        Language::of(path.as_ref()).is_some() || self.manifest(path.as_ref()).is_some()
    }

    /// What a change brought to one file. `before` is `None` for a new file, and `after` is empty for a
    /// deleted one. Only suppression comments that `before` had are honoured. `path` is relative to
    /// the workspace.
    pub fn check(&self, path: impl AsRef<Path>, before: Option<&[u8]>, after: &[u8]) -> Report {
        let path = path.as_ref();
        let before = before.unwrap_or_default();
        if after.len() > MAX_FILE_BYTES {
            return self.too_large(path);
        }
        if before == after || !self.reads(path) {
            return Report::default();
        }
        let (before, after) = (decode(&before[..before.len().min(MAX_FILE_BYTES)]), decode(after));
        let [mut old, mut new] = [&before, &after].map(|text| self.version(path, text));
        if old.scanned.hits.is_empty() && new.scanned.hits.is_empty() && self.manifest(path).is_none() {
            return self.report(path, &new, []);
        }
        let diff = Diff::new(&before, &after);
        if let Some(manifest) = self.manifest(path) {
            manifest.compare(&mut old, &mut new, &diff);
        }
        let [fresh, departed] = novelty::compare(&old, &new, &diff);
        let stands = |hit: &&Hit| !excuses(&new, hit).any(|(line, comment)| diff.had_comment(line, comment));
        let departed = departed.into_iter().map(|hit| old.fingerprint(hit)).collect();
        Report { departed, ..self.report(path, &new, fresh.into_iter().filter(stands)) }
    }

    /// Everything in a file that has no earlier version to compare with. Every suppression comment is
    /// honoured, and no dependency is new.
    pub fn check_whole(&self, path: impl AsRef<Path>, content: &[u8]) -> Report {
        let path = path.as_ref();
        if content.len() > MAX_FILE_BYTES {
            return self.too_large(path);
        }
        let text = decode(content);
        let version = self.version(path, &text);
        let standing = version.scanned.hits.iter().filter(|hit| excuses(&version, hit).next().is_none());
        self.report(path, &version, standing)
    }

    fn manifest(&self, path: &Path) -> Option<Manifest> {
        Manifest::of(path).filter(|_| self.rules.has(Rule::NewDependency))
    }

    fn too_large(&self, path: &Path) -> Report {
        let message = format!("not checked: it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        let notice = self.reads(path).then(|| Notice { path: path.into(), message });
        Report { notices: notice.into_iter().collect(), ..Report::default() }
    }

    fn version<'a>(&self, path: &Path, text: &'a str) -> Version<'a> {
        let scanned = self.scan(path, text).unwrap_or_else(|cause| Scanned {
            notices: vec![format!("not checked: {cause}")],
            ..Scanned::default()
        });
        Version { lines: Lines::new(text), scanned }
    }

    fn scan(&self, path: &Path, text: &str) -> Result<Scanned, String> {
        let Some(language) = Language::of(path) else { return Ok(Scanned::default()) };
        let custom: Vec<_> = self.custom.iter().filter(|rule| rule.applies(language, path, text)).collect();
        if custom.is_empty() && !(language.may_match)(text, self.rules) {
            return Ok(Scanned::default());
        }
        let tree = walk::parse(language, text)?;
        let mut scanned = walk::walk(language, &tree, text, self.rules);
        if scanned.too_deep && !custom.is_empty() {
            // ast-grep's matchers recurse.
            scanned.notices.push("it is nested too deeply for the project's own rules".into());
        } else {
            scanned.hits.extend(custom::find(&custom, language, tree, text));
        }
        Ok(scanned)
    }

    fn report<'h>(&self, path: &Path, version: &Version, hits: impl IntoIterator<Item = &'h Hit>) -> Report {
        let finding = |hit: &Hit| {
            let binding = !self.advisory.contains(&hit.rule);
            Finding::new(path, &version.lines, hit, binding, version.fingerprint(hit))
        };
        let mut findings: Vec<_> = hits.into_iter().map(finding).collect();
        findings.sort_by_key(|finding| (finding.line, finding.column));
        let notice = |message: &String| Notice { path: path.into(), message: message.clone() };
        Report {
            findings,
            notices: version.scanned.notices.iter().map(notice).collect(),
            departed: Vec::new(),
        }
    }
}

fn resolve(name: &str, known: &[&str]) -> Result<String, Error> {
    if let Some(rule) = known.iter().find(|rule| rule.eq_ignore_ascii_case(name.trim())) {
        return Ok(rule.to_string());
    }
    let likeness = |rule: &str| strsim::jaro_winkler(rule, &name.to_lowercase());
    let nearest =
        known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    let known = known.iter().map(ToString::to_string).collect();
    Err(Error::UnknownRule { name: name.into(), nearest: nearest.into(), known })
}
