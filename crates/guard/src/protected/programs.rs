//! Which git settings make the host run something of the repository's choosing.

use coldframe_hostfs::git::config::Setting;

use super::alias;

/// In any section and with any value, these name a program or a place to load one from.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "askpass", "clean", "difffilter", "driver", "editor", "external", "gitproxy", "helper", "hooks", "hookspath",
    "httpd", "modulepath", "pager", "path", "process", "program", "receivepack", "smtpserver", "smudge",
    "templatedir", "textconv", "tunnel", "uploadpack", "vcs",
];
const ENDINGS: &[&str] = &["cmd", "command", "hook"];
/// What `git lfs install` writes. The programs come from the host's PATH.
const HARMLESS: &[&str] = &["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];
/// The sections in which git or git-lfs runs programs or writes files, each with the names that are known to do
/// neither. Any other name there may hold only a switch or a number.
#[rustfmt::skip]
const KNOWN_SAFE: &[(&str, &str)] = &[
    ("branch", "autosetupmerge autosetuprebase description gh-merge-base github-pr-base-branch github-pr-owner-number \
        merge pushremote rebase remote sort vscode-merge-base"),
    ("browser", ""),
    ("core", "abbrev attributesfile autocrlf checkstat commentchar commentstring eol excludesfile fsync fsyncmethod \
        logallrefupdates notesref safecrlf sharedrepository untrackedcache whitespace"),
    ("credential", "interactive username"),
    ("diff", "algorithm colormoved colormovedws dirstat dstprefix ignoresubmodules orderfile renames srcprefix \
        submodule wordregex wserrorhighlight xfuncname"),
    ("difftool", "guidefault"),
    ("filter", ""),
    ("format", "cc coverletter from notes numbered pretty signature subjectprefix thread to useautobase"),
    ("gc", "logexpiry packrefs pruneexpire reflogexpire reflogexpireunreachable worktreepruneexpire"),
    ("gitcvs", ""),
    ("gpg", "allowedsignersfile format mintrustlevel"),
    ("guitool", ""),
    ("help", "autocorrect format"),
    ("hook", ""),
    ("http", "extraheader followredirects proxy sslbackend sslcainfo sslcapath sslversion useragent version"),
    ("imap", "folder host user"),
    ("init", "defaultbranch defaultobjectformat defaultrefformat"),
    ("instaweb", ""),
    ("interactive", ""),
    ("lfs", "access fetchexclude fetchinclude pushurl url"),
    ("man", ""),
    ("merge", "conflictstyle directoryrenames ff name renames suppressdest"),
    ("mergetool", "guidefault layout"),
    ("pull", "ff rebase"),
    ("remote", "fetch gh-resolved glab-resolved lfsurl partialclonefilter proxy push pushdefault pushurl tagopt url"),
    ("sendemail", "bcc cc confirm from smtpencryption smtpuser suppresscc to"),
    ("sequence", ""),
    ("submodule", "active alternateerrorstrategy alternatelocation branch fetchrecursesubmodules ignore url"),
    ("tar", ""),
    ("trailer", "ifexists ifmissing key separators where"),
    ("uploadpack", "hiderefs"),
];

pub(super) fn names_a_program(setting: &Setting) -> bool {
    let value = String::from_utf8_lossy(setting.value.as_deref().unwrap_or_default());
    let is_switch = setting.boolean().is_some();
    match setting.ends() {
        (b"core", b"fsmonitor") | (b"pager", _) => !is_switch,
        (b"alias", _) => !alias::is_safe(&value),
        (b"branch", b"mergeoptions") => !alias::is_safe(&format!("merge {value}")),
        (b"submodule", b"update") => !["checkout", "merge", "none", "rebase"].contains(&&*value),
        (b"submodule", b"path") | (b"color" | b"advice", _) => false,
        (b"protocol", b"allow") => {
            let is_for = |scheme: &&str| setting.key == format!("protocol.{scheme}.allow").as_bytes();
            value != "never" && !["file", "git", "http", "https", "ssh"].iter().any(is_for)
        }
        // These pick a tool by name, and git loads a name with a slash in it as a script.
        (_, b"tool" | b"guitool" | b"browser" | b"viewer") => {
            !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        }
        // An empty hooks path means the root of the file system; any other empty value means none.
        (_, name) if value.is_empty() => name == b"hookspath",
        _ if HARMLESS.contains(&&*value) => false,
        (section, name) => {
            says_program(name) || !is_switch && !is_number(&value) && !is_known_safe(section, name)
        }
    }
}

fn says_program(name: &[u8]) -> bool {
    NAMES.iter().any(|listed| name == listed.as_bytes())
        || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_number(value: &str) -> bool {
    value.strip_suffix(['k', 'm', 'g', 'K', 'M', 'G']).unwrap_or(value).parse::<i64>().is_ok()
}

/// The other sections hold data, or belong to other tools, which may keep what they like in them.
fn is_known_safe(section: &[u8], name: &[u8]) -> bool {
    let listed = KNOWN_SAFE.iter().find(|(own, _)| own.as_bytes() == section);
    listed.is_none_or(|(_, names)| names.split(' ').any(|own| own.as_bytes() == name))
}

pub(super) fn is_include(setting: &Setting) -> bool {
    matches!(setting.ends(), (b"include" | b"includeif", b"path"))
}

/// Whether the setting's meaning depends on where its file lies, so that a copy is not the same setting.
pub(super) fn is_relative(setting: &Setting) -> bool {
    is_include(setting) || matches!(&setting.key[..], b"core.hookspath" | b"core.worktree")
}
