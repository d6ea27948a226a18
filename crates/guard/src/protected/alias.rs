//! The git commands and options that are known to run no program of the caller's choosing, and to write nowhere
//! but in the repository. git also takes bundled letters and abbreviated names, so no list of the others could be
//! complete.

/// Commands that share their safe options. Names are separated by spaces.
struct Family {
    /// A command may be two words, such as `worktree list`.
    commands: &'static [&'static str],
    letters: &'static str,
    /// `--no-` may come before each.
    names: &'static str,
}

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family {
        commands: &[
            "log", "show", "diff", "diff-tree", "shortlog", "reflog", "rev-list", "whatchanged", "range-diff", "blame",
            "cherry",
        ],
        letters: "abceghilmnprstuvwzBCGLMRSUW",
        names: "abbrev abbrev-commit after all ancestry-path author author-date-order before boundary branches cached \
            check cherry cherry-pick color color-moved color-words commit-id compact-summary count date date-order \
            decorate diff-filter dirstat email find-copies find-renames first-parent follow format full-history graph \
            grep histogram ignore-all-space ignore-space-change left-right max-count merge-base merges minimal \
            name-only name-status not numbered numstat oneline patch patch-with-stat patience pretty raw relative \
            relative-date remotes reverse shortstat show-signature simplify-by-decoration since source staged stat \
            summary tags topo-order unified until walk-reflogs word-diff",
    },
    Family {
        commands: &["status", "add", "stage", "rm", "mv", "clean", "reset", "restore", "checkout", "switch", "stash"],
        letters: "abcdfikmnpqrstuvxABCNSUWX",
        names: "all branch cached create detach dry-run force hard ignored include-untracked index intent-to-add \
            interactive keep keep-index long merge message mixed orphan ours patch porcelain quiet recurse-submodules \
            short show-stash soft source staged stat theirs track untracked-files update verbose worktree",
    },
    Family {
        commands: &["commit"],
        letters: "acemnpqsvCS",
        names: "all allow-empty allow-empty-message amend edit fixup gpg-sign message patch quiet reset-author \
            reuse-message signoff squash verbose verify",
    },
    Family {
        commands: &[
            "branch", "tag", "remote", "describe", "for-each-ref", "show-branch", "show-ref", "rev-parse", "merge-base",
            "symbolic-ref", "name-rev", "ls-files", "ls-tree", "cat-file", "count-objects", "update-index",
            "worktree list", "worktree prune",
        ],
        letters: "acdflmnopqrstuvDHM",
        names: "abbrev abbrev-ref all always annotate assume-unchanged color contains count delete dirty \
            exclude-standard force format ignored list merged modified move others points-at prune remotes \
            set-upstream-to short show-current show-toplevel skip-worktree sort symbolic-full-name tags unmerged \
            verbose verify",
    },
    Family {
        commands: &["merge", "rebase", "pull"],
        letters: "eimnpqrv",
        names: "abort all autosquash autostash commit continue edit ff ff-only interactive keep-base log onto prune \
            quiet quit rebase rebase-merges recurse-submodules root signoff skip squash stat tags update-refs verbose",
    },
    Family {
        commands: &["cherry-pick", "revert", "am"],
        letters: "emnsx",
        names: "3way abort commit continue edit ff mainline quit signoff skip",
    },
    Family {
        commands: &["fetch"],
        letters: "afnpqtvP",
        names: "all depth dry-run force prune prune-tags quiet recurse-submodules tags unshallow verbose",
    },
    Family {
        commands: &["push"],
        letters: "dfnquv",
        names: "all atomic delete dry-run follow-tags force force-if-includes force-with-lease quiet set-upstream \
            tags verbose verify",
    },
    Family {
        commands: &["grep"],
        letters: "cehilnpqvwABCEFGHILPW",
        names: "break cached color count extended-regexp files-with-matches heading ignore-case line-number untracked",
    },
    Family { commands: &["difftool", "mergetool"], letters: "dy", names: "cached dir-diff prompt staged" },
    Family { commands: &["submodule status", "submodule update"], letters: "", names: "init recursive remote" },
    Family {
        commands: &["config -l", "config --list", "config --get", "config --get-regexp"],
        letters: "",
        names: "show-origin",
    },
];
/// Safe with no arguments, or with those that the user types.
const BARE: &[&str] = &["apply", "bisect", "clone", "config", "gc", "help", "init", "submodule", "worktree"];

/// Whether `git` followed by `line` is known to be safe.
pub(super) fn is_safe(line: &str) -> bool {
    let Some(words) = words(line) else { return false };
    let allows = |family: &Family| {
        family.commands.iter().any(|command| {
            let mut words = words.iter();
            command.split(' ').all(|own| words.next().is_some_and(|word| word == own))
                && words.all(|word| family.allows(word))
        })
    };
    line.is_empty() || BARE.contains(&line) || FAMILIES.iter().any(allows)
}

impl Family {
    /// Words after `--` get the same check, since the option before it may take `--` as its value.
    fn allows(&self, word: &str) -> bool {
        if let Some(long) = word.strip_prefix("--") {
            let name = long.split_once('=').map_or(long, |(name, _)| name);
            let name = name.strip_prefix("no-").unwrap_or(name);
            return long.is_empty() || self.names.split(' ').any(|own| own == name);
        }
        let is_known = |letter: char| letter.is_ascii_digit() || self.letters.contains(letter);
        word.strip_prefix('-').is_none_or(|letters| letters.chars().all(is_known))
    }
}

/// Splits as git does. `None` if a quote or a backslash is left open.
fn words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            (' ' | '\t' | '\n' | '\r', None) => words.push(std::mem::take(&mut word)),
            ('\'' | '"', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            ('\\', None | Some('"')) => word.push(characters.next()?),
            _ => word.push(character),
        }
    }
    words.push(word);
    quote.is_none().then_some(words)
}
