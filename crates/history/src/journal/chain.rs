//! The format of a journal's lines, and the hashes that tie them together.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Entry, Fault};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    time: Timestamp,
    record: T,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// A place in a journal: how many lines lead to it, and their hash.
#[derive(Debug, Clone)]
pub(super) struct Chain {
    pub lines: usize,
    pub hash: String,
}

impl Chain {
    pub fn start() -> Self {
        Self { lines: 0, hash: "0".repeat(64) }
    }

    /// The hash covers the previous hash and the line's own bytes up to its `hash` field.
    fn after(&self, body: &[u8]) -> Self {
        let hash = Sha256::new().chain_update(&self.hash).chain_update(body).finalize();
        Self { lines: self.lines + 1, hash: hex::encode(hash) }
    }

    fn line_end(&self) -> String {
        format!(",\"hash\":\"{}\"}}\n", self.hash)
    }

    pub fn extend(&self, time: Timestamp, record: &impl Serialize) -> serde_json::Result<(Vec<u8>, Self)> {
        let mut line = serde_json::to_vec(&Line { version: VERSION, time, record })?;
        line.pop();
        let next = self.after(&line);
        line.extend(next.line_end().bytes());
        Ok((line, next))
    }

    /// Always of one length, so that it can be overwritten in place on a full disk.
    pub fn seal(&self) -> String {
        format!("{:020} {}\n", self.lines, self.hash)
    }

    pub fn from_seal(text: &str) -> Option<Self> {
        let (lines, hash) = text.trim_end().split_once(' ')?;
        Some(Self { lines: lines.parse().ok()?, hash: hash.into() })
    }
}

pub(super) struct Scan<T> {
    pub entries: Vec<Entry<T>>,
    pub chain: Chain,
    /// The length of the whole lines.
    pub length: u64,
    pub torn: bool,
}

impl<T: DeserializeOwned> Scan<T> {
    pub fn new(bytes: &[u8]) -> Result<Self, Fault> {
        let length = memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
        let mut chain = Chain::start();
        let mut entries = Vec::new();
        let end_length = chain.line_end().len();
        for line in bytes[..length].split_inclusive(|&byte| byte == b'\n') {
            let (body, end) = line.split_at(line.len().saturating_sub(end_length));
            chain = chain.after(body);
            let parsed = serde_json::from_slice::<Line<T>>(line);
            let version = match &parsed {
                Ok(parsed) => parsed.version,
                Err(_) => serde_json::from_slice(line).map_or(VERSION, |Versioned { version }| version),
            };
            if version > VERSION {
                return Err(Fault::Newer(version));
            }
            if end != chain.line_end().as_bytes() {
                return Err(Fault::Altered(chain.lines));
            }
            let Line { time, record, .. } =
                parsed.map_err(|cause| Fault::Unknown { line: chain.lines, cause })?;
            entries.push(Entry { time, record, hash: chain.hash.clone() });
        }
        Ok(Self { entries, chain, length: length as u64, torn: length < bytes.len() })
    }

    /// Checks that the journal passes through the sealed place. A torn line counts, so that work can go on.
    pub fn reaches(&self, sealed: &Chain) -> Result<(), Fault> {
        if sealed.lines > self.chain.lines + usize::from(self.torn) {
            return Err(Fault::CutOff { sealed: sealed.lines, found: self.chain.lines });
        }
        match sealed.lines.checked_sub(1).and_then(|last| self.entries.get(last)) {
            Some(entry) if entry.hash != sealed.hash => Err(Fault::Altered(sealed.lines)),
            _ => Ok(()),
        }
    }
}
