//! Users' own rules, in ast-grep's YAML format.

use std::path::Path;

use ast_grep_config::{GlobalRules, RuleConfig, SerializableRuleConfig, Severity};
use ast_grep_core::matcher::MatcherExt;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_core::{AstGrep, Matcher, Pattern};
use ast_grep_language::SupportLang;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::Value;
use tree_sitter::Tree;

use crate::Error;
use crate::languages::Language;
use crate::rule::RULES;
use crate::scan::Hit;
use crate::source::decode;

/// One file of rules, separated by `---`.
#[derive(Debug, Clone)]
pub struct RuleFile {
    /// What errors call the file.
    pub name: String,
    pub yaml: Vec<u8>,
}

pub(crate) struct Custom {
    config: RuleConfig<SupportLang>,
    files: Option<GlobSet>,
    ignores: GlobSet,
    /// Text that every match contains; empty when none is known.
    needle: String,
}

type Failure = Box<dyn std::error::Error>;

pub(crate) fn load(files: &[RuleFile]) -> Result<Vec<Custom>, Error> {
    let mut rules = Vec::new();
    for file in files {
        let loaded = parse(&decode(&file.yaml)).map_err(|error| {
            let causes = std::iter::successors(Some(&*error), |error| error.source());
            let cause = causes.map(|cause| cause.to_string()).collect::<Vec<_>>().join(" ");
            Error::RuleFile { file: file.name.clone(), cause }
        })?;
        rules.extend(loaded);
    }
    Ok(rules)
}

fn parse(yaml: &str) -> Result<Vec<Custom>, Failure> {
    ast_grep_config::from_multiple(yaml)?.into_iter().map(Custom::new).collect()
}

impl Custom {
    fn new(written: SerializableRuleConfig<SupportLang>) -> Result<Self, Failure> {
        let (id, language) = (&written.id, written.language);
        if id.is_empty() || RULES.contains(&id.as_str()) {
            return Err("each rule needs an `id`, other than the name of a built-in rule".into());
        }
        if !Language::all().any(|known| known.grammar == language) {
            let known = "Python, JavaScript, TypeScript, Tsx, Rust, Go and Java";
            return Err(format!("rule `{id}` is for {language}; the languages are {known}").into());
        }
        // ast-grep keeps the types of these parts private.
        let files = written.files.as_ref().map(|files| globs(serde_json::to_value(files)?)).transpose()?;
        let ignores = globs(serde_json::to_value(&written.ignores)?)?;
        let pattern = serde_json::to_value(&written.rule)?["pattern"].as_str().map(String::from);
        let config = RuleConfig::try_from(written, &GlobalRules::default())?;
        let needle = match pattern {
            Some(pattern) => Pattern::try_new(&pattern, language)?.fixed_string().into_owned(),
            None => String::new(),
        };
        Ok(Self { config, files, ignores, needle })
    }

    pub(crate) fn id(&self) -> &str {
        &self.config.id
    }

    pub(crate) fn summary(&self) -> &str {
        if self.config.message.is_empty() { self.id() } else { &self.config.message }
    }

    pub(crate) fn is_off(&self) -> bool {
        self.config.severity == Severity::Off
    }

    pub(crate) fn is_advice(&self) -> bool {
        self.config.severity == Severity::Info
    }

    pub(crate) fn applies(&self, language: &Language, path: &Path, text: &str) -> bool {
        self.config.language == language.grammar
            && self.files.as_ref().is_none_or(|files| files.is_match(path))
            && !self.ignores.is_match(path)
            && text.contains(&self.needle)
    }
}

fn globs(list: Value) -> Result<GlobSet, Failure> {
    let mut set = GlobSetBuilder::new();
    for entry in list.as_array().into_iter().flatten() {
        let glob = entry.as_str().or(entry["glob"].as_str()).unwrap_or_default().trim_start_matches("./");
        set.add(GlobBuilder::new(glob).case_insensitive(entry["caseInsensitive"] == true).build()?);
    }
    Ok(set.build()?)
}

pub(crate) fn find(rules: &[&Custom], language: &Language, tree: Tree, text: &str) -> Vec<Hit> {
    if rules.is_empty() {
        return Vec::new();
    }
    let document = AstGrep::doc(StrDoc { src: text.into(), lang: language.grammar, tree });
    let kinds: Vec<_> = rules.iter().map(|rule| rule.config.matcher.potential_kinds()).collect();
    let mut hits = Vec::new();
    for node in document.root().dfs() {
        for (rule, kinds) in rules.iter().zip(&kinds) {
            if kinds.as_ref().is_none_or(|kinds| kinds.contains(node.kind_id().into()))
                && let Some(found) = rule.config.matcher.match_node(node.clone())
            {
                let message = match rule.config.get_message(&found) {
                    message if message.is_empty() => {
                        format!("`{}` rules this code out; remove it", rule.id())
                    }
                    message => message,
                };
                let span = found.range();
                hits.push(Hit { rule: rule.id().into(), message, context: span.clone(), span, scope: 0..0 });
            }
        }
    }
    hits
}
