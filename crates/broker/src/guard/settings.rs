//! The project files that agents and editors act on without being asked.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::survey::Folder;

/// coldframe's own, which counts at the top of the workspace alone.
const POLICY: &str = "coldframe.toml";

/// A name in a project's folder, and what is protected under it; nothing listed means all of it.
const SETTINGS: &[(&str, &[&str])] = &[
    (".claude", &["settings.json", "settings.local.json", "hooks", "agents", "commands", "skills"]),
    (".codex", &[]),
    (".cursor", &["cli.json", "environment.json", "hooks", "hooks.json", "mcp.json"]),
    (".gemini", &[]),
    (".mcp.json", &[]),
    (".opencode", &[]),
    (".vscode", &["mcp.json", "settings.json", "tasks.json"]),
    ("opencode.json", &[]),
    ("opencode.jsonc", &[]),
    (POLICY, &[]),
];

pub(super) fn is_marker(name: &[u8]) -> bool {
    SETTINGS.iter().any(|(own, _)| name == own.as_bytes())
}

/// Packages often ship their authors' settings, and nobody starts an agent in there.
pub(super) fn holds_packages(name: &OsStr) -> bool {
    ["node_modules", "site-packages", "vendor"].iter().any(|own| name == *own)
}

fn paths(root: &Path, folder: &Path, name: &OsStr) -> Vec<PathBuf> {
    let counts = folder.strip_prefix(root).is_ok_and(|inner| !inner.iter().any(holds_packages))
        && (name != POLICY || folder == root);
    match SETTINGS.iter().find(|(own, _)| counts && name == *own) {
        None => Vec::new(),
        Some((_, [])) => vec![folder.join(name)],
        Some((_, inner)) => inner.iter().map(|inner| folder.join(name).join(inner)).collect(),
    }
}

pub(super) fn in_folder(root: &Path, folder: &Folder) -> impl Iterator<Item = PathBuf> {
    folder.names().flat_map(move |name| paths(root, &folder.path, name))
}

/// Whether `path` is, or lies in, one of the settings at the top of the workspace.
pub(super) fn covers(root: &Path, path: &Path) -> bool {
    let name = path.strip_prefix(root).ok().and_then(|inner| inner.iter().next());
    name.is_some_and(|name| paths(root, root, name).iter().any(|protected| path.starts_with(protected)))
}
