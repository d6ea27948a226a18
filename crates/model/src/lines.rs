//! The JSON Lines files that hold scripts and recordings.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ConnectError;

/// The format of both kinds of file. A line without a `version` has this first one.
pub(crate) const VERSION: u64 = 1;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct LineError {
    line: usize,
    problem: String,
}

pub(crate) fn load<T>(
    path: &str,
    parse: impl FnOnce(&str) -> Result<T, LineError>,
) -> Result<T, ConnectError> {
    let bytes = std::fs::read(path).map_err(|cause| ConnectError::Unreadable { path: path.into(), cause })?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|cause| ConnectError::Invalid { path: path.into(), cause })
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, LineError> {
    let filled = text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
    filled.map(|(text, line)| parse_line(text).map_err(|problem| LineError { line, problem })).collect()
}

fn parse_line<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_str(text)
        .map_err(|error| format!("not one whole JSON object (see column {})", error.column()))?;
    match fields.remove("version") {
        Some(version) if version != VERSION => {
            Err(format!("version {version} needs a newer coldframe; this one reads version {VERSION}"))
        }
        _ => serde_json::from_value(fields.into()).map_err(|error| error.to_string()),
    }
}
