//! Changes to policy files that keep their comments and layout, and the making of keys.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use coldframe_floor::policy::{PublicKey, SigningKey};
use toml_edit::DocumentMut;

use super::{LoadError, read_text};

/// Sets a top-level key, making the file if need be.
pub fn set(path: &Path, key: &str, value: &str) -> Result<(), LoadError> {
    edit(path, |document| {
        document[key] = toml_edit::value(value);
        Ok(())
    })
}

/// Removes a top-level key, or only `item` from its list.
pub fn unset(path: &Path, key: &str, item: Option<&str>) -> Result<(), LoadError> {
    edit(path, |document| {
        match (document.get_mut(key).ok_or(format!("it has no key `{key}`"))?.as_array_mut(), item) {
            (Some(list), Some(item)) => list.retain(|held| held.as_str() != Some(item)),
            _ => drop(document.remove(key)),
        }
        Ok(())
    })
}

fn edit(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<(), String>) -> Result<(), LoadError> {
    let text = read_text(path)?.unwrap_or_default();
    let mut document = text.parse::<DocumentMut>().map_err(|error| LoadError::broken(path, error))?;
    change(&mut document).map_err(|problem| LoadError::broken(path, problem))?;
    replace_file(path, &document.to_string()).map_err(|error| LoadError::broken(path, error))
}

/// Replaces a file in one step, keeping its mode and any link to it.
pub fn replace_file(path: &Path, content: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let mode = path.metadata().map_or(std::fs::Permissions::from_mode(0o644), |found| found.permissions());
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// Writes a new signing key that only its owner can read. It never replaces a file.
pub fn generate_key(path: &Path) -> io::Result<PublicKey> {
    let mut key = SigningKey([0; 32]);
    getrandom::fill(&mut key.0).map_err(|error| io::Error::other(error.to_string()))?;
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?
        .write_all(key.reveal().as_bytes())?;
    Ok(key.public())
}
