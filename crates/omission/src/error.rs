//! Why a set of rules cannot be used.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no rule `{name}`; did you mean `{nearest}`? The rules are {}", known.join(", "))]
    UnknownRule { name: String, nearest: String, known: Vec<String> },
    #[error("{file}: {cause}")]
    RuleFile { file: String, cause: String },
}
