//! Which git settings make the host run something of the repository's choosing.

use coldframe_hostfs::git::config::Setting;

/// In any section, these name a program or a place to load one from.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "askpass", "clean", "difffilter", "driver", "editor", "external", "gitproxy", "helper", "hookspath", "httpd",
    "modulepath", "pager", "path", "process", "program", "receivepack", "smtpserver", "smudge", "templatedir",
    "textconv", "tunnel", "uploadpack", "vcs",
];
const ENDINGS: &[&str] = &["cmd", "command", "hook"];
/// What `git lfs install` writes. The programs come from the host's PATH.
const HARMLESS: &[&str] = &["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];
/// An alias with none of these only abbreviates a git command.
const RUNNING_WORDS: &[&str] = &[
    "-c",
    "-x",
    "-O",
    "--config",
    "--ex",
    "--open-files",
    "--receive",
    "--template",
    "--upload",
    "bisect",
    "config",
    "filter-branch",
    "foreach",
];

pub(super) fn names_a_program(setting: &Setting) -> bool {
    let value = String::from_utf8_lossy(setting.value.as_deref().unwrap_or_default());
    let is_switch = setting.boolean().is_some();
    match setting.ends() {
        (b"core", b"fsmonitor") | (b"pager", _) => !is_switch,
        (b"alias", _) => {
            let runs = |word: &str| RUNNING_WORDS.iter().any(|running| word.starts_with(running));
            value.contains(['!', '\\', '"', '\'']) || value.split_whitespace().any(runs)
        }
        (b"submodule", b"update") => value.starts_with('!'),
        (b"submodule", b"path") | (b"color" | b"advice", _) => false,
        (b"protocol", b"allow") => {
            matches!(&setting.key[..], b"protocol.allow" | b"protocol.ext.allow") && value != "never"
        }
        (b"lfs", b"args") => true,
        // These pick a tool by name, and git loads a name with a slash in it as a script.
        (_, b"tool" | b"guitool" | b"browser" | b"viewer") => value.contains('/'),
        (_, name) => {
            let listed = NAMES.iter().any(|listed| name == listed.as_bytes())
                || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()));
            // An empty hooks path means the root of the file system; any other empty value means none.
            let is_off = value.is_empty() && name != b"hookspath";
            listed && !is_off && !HARMLESS.contains(&&*value)
        }
    }
}

pub(super) fn is_include(setting: &Setting) -> bool {
    matches!(setting.ends(), (b"include" | b"includeif", b"path"))
}

/// Whether the setting's meaning depends on where its file lies, so that a copy is not the same setting.
pub(super) fn is_relative(setting: &Setting) -> bool {
    is_include(setting) || matches!(&setting.key[..], b"core.hookspath" | b"core.worktree")
}
