//! The questions that only git can answer. None of them runs a hook, a filter or a transport.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use coldframe_hostfs::git;

pub(super) struct Oracle {
    folder: PathBuf,
    /// Whether the objects are in place. If not, none counts as missing.
    is_whole: bool,
}

/// What git did, in a work tree of its own that holds only an index.
struct Answer {
    output: Vec<u8>,
    index: Vec<u8>,
}

pub(super) fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Oracle {
    pub fn new(folder: PathBuf, is_whole: bool) -> Self {
        Self { folder, is_whole }
    }

    /// Those of `ids` that git says it lacks.
    pub fn missing<'a>(&self, ids: impl Iterator<Item = &'a str>) -> HashSet<String> {
        let asked: String = ids.filter(|id| self.is_whole && is_id(id)).map(|id| format!("{id}\n")).collect();
        let answer = (!asked.is_empty())
            .then(|| self.ask(&["cat-file", "--batch-check"], asked.as_bytes(), None).ok());
        let output = answer.flatten().map(|answer| answer.output).unwrap_or_default();
        String::from_utf8_lossy(&output)
            .lines()
            .filter_map(|it| Some(it.strip_suffix(" missing")?.into()))
            .collect()
    }

    /// Whether the commit `tip` is `other`, or descends from it.
    pub fn contains(&self, tip: &str, other: &str) -> bool {
        is_id(tip)
            && is_id(other)
            && self.ask(&["merge-base", "--is-ancestor", other, tip], &[], None).is_ok()
    }

    pub fn lacks_a_parent(&self, commit: &str) -> bool {
        let answer =
            is_id(commit).then(|| self.ask(&["cat-file", "commit", commit], &[], None).ok()).flatten();
        let text =
            String::from_utf8_lossy(&answer.map(|answer| answer.output).unwrap_or_default()).into_owned();
        let header = text.lines().take_while(|line| !line.is_empty());
        !self.missing(header.filter_map(|line| line.strip_prefix("parent "))).is_empty()
    }

    /// Each file that differs between two commits, as `:MODE MODE ID ID STATUS\0PATH\0`.
    pub fn differences(&self, [old, new]: &[String; 2]) -> Option<Vec<u8>> {
        let words = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new];
        Some((is_id(old) && is_id(new)).then(|| self.ask(&words, &[], None))?.ok()?.output)
    }

    /// Each entry of an index as `TAG MODE ID STAGE\tPATH\0`. `None` if git cannot read it.
    pub fn list(&self, index: &[u8]) -> Option<Vec<u8>> {
        Some(self.ask(&["ls-files", "--stage", "-v", "-z"], &[], Some(index)).ok()?.output)
    }

    /// The index with `entries`, each `MODE ID STAGE\tPATH\0`, put in.
    pub fn update(&self, index: &[u8], entries: &[u8]) -> Option<Vec<u8>> {
        let words = ["-c", "core.splitIndex=false", "update-index", "-z", "--index-info"];
        Some(self.ask(&words, entries, Some(index)).ok()?.index)
    }

    fn ask(&self, words: &[&str], input: &[u8], index: Option<&[u8]>) -> io::Result<Answer> {
        let scratch = tempfile::tempdir()?;
        let [input_file, index_file, tree] = ["input", "index", "tree"].map(|name| scratch.path().join(name));
        fs::write(&input_file, input)?;
        index.map_or(Ok(()), |index| fs::write(&index_file, index))?;
        fs::create_dir(&tree)?;
        let mut git = git::offline(&tree);
        git.env("GIT_DIR", &self.folder).env("GIT_WORK_TREE", &tree).env("GIT_INDEX_FILE", &index_file);
        let output = git::output(git.arg("--no-replace-objects").args(words).stdin(File::open(input_file)?))?;
        Ok(Answer { output, index: index.map_or(Ok(Vec::new()), |_| fs::read(index_file))? })
    }
}
