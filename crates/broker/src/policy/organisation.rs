//! Finds the organisation's manifest, and remembers the newest that this machine accepted.

use std::path::Path;

use coldframe_floor::policy::{Manifest, Notice, PublicKey, Standing};
use coldframe_hostfs::workspace::Workspace;
use jiff::Timestamp;

use super::{LoadError, read_text, replace_file};

pub const KEY_FILE: &str = "organisation.pub";
pub const MANIFEST_FILE: &str = "organisation.toml";

/// A key pinned here by the machine's administrator outranks one in the operator's folder.
const SYSTEM_FOLDER: &str = "/etc/coldframe";

pub(super) fn manifest(
    workspace: &Workspace,
    notices: &mut Vec<Notice>,
) -> Result<Option<(Manifest, Standing)>, LoadError> {
    for folder in [Path::new(SYSTEM_FOLDER), workspace.config_dir()] {
        let (key_path, path) = (folder.join(KEY_FILE), folder.join(MANIFEST_FILE));
        if let Some(key) = read_text(&key_path)? {
            let key = key.parse().map_err(|problem| LoadError::broken(&key_path, problem))?;
            return judge(&path, &key, workspace.state_dir(), notices).map(Some);
        }
        if path.exists() {
            return Err(LoadError::broken(&path, format!("its key is not pinned in {}", key_path.display())));
        }
    }
    Ok(None)
}

fn judge(
    path: &Path,
    key: &PublicKey,
    state: &Path,
    notices: &mut Vec<Notice>,
) -> Result<(Manifest, Standing), LoadError> {
    let kept_path = state.join("manifests").join(format!("{key}.toml"));
    let kept = read_text(&kept_path)?
        .map(|text| Manifest::verify(&text, key).map_err(|problem| LoadError::broken(&kept_path, problem)))
        .transpose()?;
    let text = read_text(path)?;
    let offered = match &text {
        Some(text) => Manifest::verify(text, key).map_err(|problem| problem.to_string()),
        None => Err("it is missing".into()),
    };
    let problem = match (&offered, &kept) {
        (Err(problem), _) => problem.clone(),
        (Ok(new), Some(old)) if new != old && new.version <= old.version => {
            format!(
                "it is rolled back: its version is {}, and a change takes one above {}",
                new.version, old.version
            )
        }
        (Ok(new), _) if new.standing(Timestamp::now()) == Standing::Lapsed => {
            format!(
                "it is expired or early: it is valid from {} until {}",
                new.not_before.max(Timestamp::UNIX_EPOCH),
                new.expires
            )
        }
        (Ok(new), old) => {
            if old.as_ref() != Some(new) {
                replace_file(&kept_path, &text.unwrap_or_default())
                    .map_err(|error| LoadError::broken(&kept_path, error))?;
            }
            return Ok((new.clone(), Standing::Current));
        }
    };
    // With no authentic manifest at all the ceiling is unknown, so nothing may run.
    let manifest = kept.or(offered.ok()).ok_or_else(|| LoadError::broken(path, &problem))?;
    notices.push(Notice::Manifest(format!(
        "{}: {problem}. It grants nothing, and the limits of version {} hold",
        path.display(),
        manifest.version
    )));
    Ok((manifest, Standing::Lapsed))
}
