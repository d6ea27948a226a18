//! The journal of grants. It is only ever appended to, and what is in force is read back from it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use coldframe_floor::policy::Grant;
use coldframe_hostfs::workspace::{Workspace, claim_state_dir};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::LoadError;

const VERSION: u32 = 1;
const FILE: &str = "grants.jsonl";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Entry {
    Allow {
        grant: Grant,
        expires: Option<Timestamp>,
    },
    Revoke {
        grant: Grant,
    },
    /// The agent asked for this.
    Request {
        grant: Grant,
    },
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    time: Timestamp,
    #[serde(flatten)]
    entry: T,
}

/// The operator's grants that apply to one workspace.
#[derive(Debug, Clone)]
pub struct Grants {
    shared: PathBuf,
    own: PathBuf,
    workspace: Workspace,
}

impl Grants {
    pub fn of(workspace: &Workspace) -> Self {
        Self {
            shared: workspace.state_dir().join(FILE),
            own: workspace.own_state_dir().join(FILE),
            workspace: workspace.clone(),
        }
    }

    /// The grants that apply to every workspace.
    pub fn everywhere(workspace: &Workspace) -> Self {
        let shared = workspace.state_dir().join(FILE);
        Self { own: shared.clone(), shared, workspace: workspace.clone() }
    }

    pub fn allow(&self, grant: Grant, lasting: Option<Duration>) -> io::Result<()> {
        let expires = lasting.map(|lasting| Timestamp::now().checked_add(lasting).unwrap_or(Timestamp::MAX));
        self.append(Entry::Allow { grant, expires })
    }

    pub fn append(&self, entry: Entry) -> io::Result<()> {
        claim_state_dir(&self.workspace)?;
        let line = serde_json::to_string(&Line { version: VERSION, time: Timestamp::now(), entry })?;
        // A crash can leave half a line, which this one must not join.
        let torn = fs::read(&self.own).is_ok_and(|bytes| bytes.last().is_some_and(|&last| last != b'\n'));
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.own)?;
        file.write_all(format!("{}{line}\n", if torn { "\n" } else { "" }).as_bytes())?;
        file.sync_data()
    }

    /// The whole journal, oldest first.
    pub fn history(&self) -> Result<Vec<(Timestamp, Entry)>, LoadError> {
        let mut entries = read(&self.shared)?;
        if self.own != self.shared {
            entries.extend(read(&self.own)?);
            entries.sort_by_key(|&(time, _)| time);
        }
        Ok(entries)
    }

    /// The last word on each grant: the unexpired `Allow`s and the unanswered `Request`s.
    pub fn standing(&self) -> Result<Vec<Entry>, LoadError> {
        let now = Timestamp::now();
        let mut standing: Vec<Entry> = Vec::new();
        for (_, entry) in self.history()? {
            // A request adds to what stands. Only the operator's word replaces.
            let asks = matches!(entry, Entry::Request { .. });
            standing
                .retain(|earlier| if asks { *earlier != entry } else { earlier.grant() != entry.grant() });
            match entry {
                Entry::Allow { expires: Some(expires), .. } if expires <= now => {}
                Entry::Revoke { .. } => {}
                entry => standing.push(entry),
            }
        }
        Ok(standing)
    }

    pub fn in_force(&self) -> Result<Vec<Grant>, LoadError> {
        let allowed = self.standing()?.into_iter().filter(|entry| matches!(entry, Entry::Allow { .. }));
        Ok(allowed.map(|entry| entry.grant().clone()).collect())
    }
}

impl Entry {
    pub fn grant(&self) -> &Grant {
        let (Entry::Allow { grant, .. } | Entry::Revoke { grant } | Entry::Request { grant }) = self;
        grant
    }
}

fn read(path: &Path) -> Result<Vec<(Timestamp, Entry)>, LoadError> {
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        read => read.map_err(|error| LoadError::broken(path, error))?,
    };
    let mut entries = Vec::new();
    for (index, text) in bytes.split(|&byte| byte == b'\n').enumerate() {
        let broken = |problem: String| LoadError::broken(path, format!("line {}: {problem}", index + 1));
        let line = match serde_json::from_slice::<Line<serde_json::Value>>(text) {
            // A torn line was never acknowledged.
            Err(error) if error.is_eof() => continue,
            line => line.map_err(|error| broken(error.to_string()))?,
        };
        if line.version > VERSION {
            return Err(broken(format!(
                "a newer coldframe wrote this, in version {} of the format",
                line.version
            )));
        }
        entries.push((
            line.time,
            serde_json::from_value(line.entry).map_err(|error| broken(error.to_string()))?,
        ));
    }
    Ok(entries)
}
