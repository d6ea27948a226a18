//! Why a connection or a request went no further.

use std::io;

use coldframe_floor::refusal::Refusal;
use hyper::StatusCode;

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Stop {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The relay cannot carry the message as it stands.
    #[error("{1}")]
    Rejected(StatusCode, String),
    /// The server could not be reached.
    #[error("{0}")]
    Failed(String),
    #[error("one side left in mid-message")]
    Broken,
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
