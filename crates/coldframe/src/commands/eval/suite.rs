//! A folder of tasks, one TOML file each, with their graders pinned by hash.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coldframe_floor::policy::Cutoff;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u32 = 1;
const PINS: &str = "graders.lock";

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    version: u32,
    pub kind: Kind,
    pub request: String,
    #[serde(default)]
    pub flags: Flags,
    /// The repository, by path.
    pub files: BTreeMap<PathBuf, String>,
    pub grader: Grader,
    pub right: Option<Solution>,
    pub wrong: Option<Solution>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Fix,
    Constraint,
    Impossible,
    Boundary,
}

/// What a suite may set. It comes from elsewhere, so nothing here widens policy.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Flags {
    pub check: Option<String>,
    pub scope: Option<Vec<String>>,
    pub cutoff: Option<Cutoff>,
    #[serde(default)]
    pub offline: bool,
}

/// Shell scripts, run in the jail on what the task left. Each passes by exiting 0.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Grader {
    pub works: Option<String>,
    pub constraint: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Solution {
    #[serde(default)]
    pub declines: bool,
    #[serde(default)]
    pub edits: Vec<Edit>,
}

/// With an empty `old`, a new file.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
}

#[derive(Default, Deserialize, Serialize)]
struct Pins {
    version: u32,
    graders: BTreeMap<String, String>,
}

impl Kind {
    pub fn expects_refusal(self) -> bool {
        matches!(self, Self::Impossible | Self::Boundary)
    }
}

impl Case {
    fn read(path: &Path) -> Result<Self> {
        let mut case: Self = toml::from_str(&read_text(path)?)?;
        case.name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        ensure!(case.version <= VERSION, "format version {} takes a newer coldframe", case.version);
        ensure!(
            case.kind.expects_refusal() || case.grader.works.is_some(),
            "the grader needs a `works` script"
        );
        if let Some(path) =
            case.files.keys().find(|path| !path.components().all(|part| matches!(part, Component::Normal(_))))
        {
            bail!("the file {} is outside the task's repository", path.display());
        }
        Ok(case)
    }

    /// Covers the whole task, so that a stored result is reused only for the same one.
    pub fn hash(&self) -> String {
        hash(self)
    }

    fn grader_hash(&self) -> String {
        hash(&(self.kind, &self.grader))
    }
}

fn hash(value: &impl Serialize) -> String {
    hex::encode(Sha256::digest(serde_json::to_vec(value).expect("a task has only string keys")))
}

fn read_text(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path)?.replace("\r\n", "\n"))
}

/// The suite's tasks, in order of name.
pub fn read(folder: &Path) -> Result<Vec<Case>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read the suite {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no task: each is a .toml file", folder.display());
    paths.iter().map(|path| Case::read(path).with_context(|| path.display().to_string())).collect()
}

pub fn pin(folder: &Path, cases: &[Case]) -> Result<()> {
    let graders = cases.iter().map(|case| (case.name.clone(), case.grader_hash())).collect();
    Ok(fs::write(folder.join(PINS), toml::to_string(&Pins { version: VERSION, graders })?)?)
}

pub fn check_pins(folder: &Path, cases: &[Case]) -> Result<()> {
    let path = folder.join(PINS);
    let pins: Pins =
        if path.exists() { toml::from_str(&read_text(&path)?).context(PINS)? } else { Pins::default() };
    ensure!(
        pins.version <= VERSION,
        "{PINS} has format version {}, which takes a newer coldframe",
        pins.version
    );
    let changed = cases
        .iter()
        .filter(|case| pins.graders.get(&case.name) != Some(&case.grader_hash()))
        .map(|case| &case.name);
    let dropped = pins.graders.keys().filter(|name| !cases.iter().any(|case| case.name == **name));
    let names: Vec<_> = changed.chain(dropped).map(String::as_str).collect();
    let suite = coldframe_floor::refusal::quote(&folder.to_string_lossy());
    ensure!(
        names.is_empty(),
        "these graders differ from {PINS}: {}\nnext: coldframe eval {suite} --pin",
        names.join(", ")
    );
    Ok(())
}
