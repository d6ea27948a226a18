//! Line diffs between two trees, in git's format.

use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use coldframe_floor::redact::Redactor;
use serde::Serialize;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, ChangeTag};

use super::{Blob, Change, Kind, Result, Snapshots, TreeId};

const LONGEST_TEXT: usize = 4 << 20;
/// After this long on one file, the diff is still right but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default)]
pub struct Diff {
    pub files: Vec<FileDiff>,
}

#[derive(Debug, Clone)]
pub struct FileDiff {
    pub path: PathBuf,
    pub before: Option<Kind>,
    pub after: Option<Kind>,
    pub body: Body,
}

#[derive(Debug, Clone)]
pub enum Body {
    Text(Vec<Hunk>),
    Binary,
    TooLarge,
}

#[derive(Debug, Clone)]
pub struct Hunk {
    /// Such as `@@ -1,3 +1,4 @@`.
    pub header: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone)]
pub struct Line {
    pub sign: Sign,
    /// Its numbers in the old and the new file, from 1.
    pub numbers: [Option<usize>; 2],
    /// With its line end, unless it is a last line that has none.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Same,
    Removed,
    Added,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct DiffStat {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl Snapshots {
    /// Each side is redacted whole before the two are compared, since a hunk may hold only part of a secret.
    pub fn diff(&self, before: TreeId, after: TreeId, redactor: &Redactor) -> Result<Diff> {
        let file = |Change { path, before, after }| {
            let body = self.body(before, after, redactor)?;
            let [before, after] = [before, after].map(|side| side.map(|blob| blob.kind));
            let path = match redactor.find(path.as_os_str().as_bytes()).is_empty() {
                true => path,
                false => redactor.text(&path.to_string_lossy()).into_inner().into(),
            };
            Ok(FileDiff { path, before, after, body })
        };
        Ok(Diff { files: self.changes(before, after)?.into_iter().map(file).collect::<Result<_>>()? })
    }

    fn body(&self, before: Option<Blob>, after: Option<Blob>, redactor: &Redactor) -> Result<Body> {
        if before.map(|blob| blob.digest) == after.map(|blob| blob.digest) {
            return Ok(Body::Text(Vec::new()));
        }
        let content = |side: Option<Blob>| side.map_or(Ok(Some(Vec::new())), |blob| self.content(blob));
        Ok(match (content(before)?, content(after)?) {
            (Some(old), Some(new)) if old.contains(&0) || new.contains(&0) => Body::Binary,
            (Some(old), Some(new)) if old.len().max(new.len()) <= LONGEST_TEXT => {
                Body::Text(hunks(&redactor.text(&as_text(&old)), &redactor.text(&as_text(&new))))
            }
            _ => Body::TooLarge,
        })
    }
}

/// Bytes that are not UTF-8 are spelt out, so that a change to one still shows.
fn as_text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let operations = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(Instant::now() + DIFF_TIMEOUT),
    );
    let line = |change: similar::Change<&str>| Line {
        sign: match change.tag() {
            ChangeTag::Equal => Sign::Same,
            ChangeTag::Delete => Sign::Removed,
            ChangeTag::Insert => Sign::Added,
        },
        numbers: [change.old_index(), change.new_index()].map(|index| index.map(|index| index + 1)),
        text: change.value().into(),
    };
    let hunk = |group: Vec<similar::DiffOp>| Hunk {
        header: UnifiedHunkHeader::new(&group).to_string(),
        lines: group.iter().flat_map(|operation| operation.iter_changes(&old, &new)).map(line).collect(),
    };
    similar::group_diff_ops(operations, 3).into_iter().map(hunk).collect()
}

/// A path on one line: as it is, or in git's quotes if it holds anything that could mislead.
pub fn quoted(path: &Path) -> String {
    let is_plain =
        |text: &&str| !text.contains(|character: char| character.is_control() || "\"\\".contains(character));
    if let Some(plain) = path.to_str().filter(is_plain) {
        return plain.into();
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}

impl Sign {
    pub fn symbol(self) -> char {
        match self {
            Self::Same => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

impl FileDiff {
    pub fn count(&self, sign: Sign) -> usize {
        self.hunks().iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == sign).count()
    }

    pub fn hunks(&self) -> &[Hunk] {
        if let Body::Text(hunks) = &self.body { hunks } else { &[] }
    }

    /// The lines of the patch that come before its hunks.
    pub fn header(&self) -> String {
        let [old, new] = ["a", "b"].map(|side| quoted(&Path::new(side).join(&self.path)));
        let mode = |kind| match kind {
            Kind::File => "100644",
            Kind::Executable => "100755",
            Kind::Symlink => "120000",
        };
        let modes = match (self.before.map(mode), self.after.map(mode)) {
            (None, Some(mode)) => format!("new file mode {mode}\n"),
            (Some(mode), None) => format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        let (from, to) =
            (self.before.map_or("/dev/null", |_| &old), self.after.map_or("/dev/null", |_| &new));
        let contents = match &self.body {
            Body::Binary => format!("Binary files {from} and {to} differ\n"),
            Body::TooLarge => format!("Files {from} and {to} differ, and are too large to show\n"),
            Body::Text(hunks) if hunks.is_empty() => String::new(),
            Body::Text(_) => format!("--- {from}\n+++ {to}\n"),
        };
        format!("diff --git {old} {new}\n{modes}{contents}")
    }

    /// `added`, `deleted` or `modified`.
    pub fn status(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }
}

impl Diff {
    pub fn stat(&self) -> DiffStat {
        let total = |sign| self.files.iter().map(|file| file.count(sign)).sum();
        DiffStat { files: self.files.len(), added: total(Sign::Added), removed: total(Sign::Removed) }
    }
}

impl fmt::Display for DiffStat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.files == 1 { "" } else { "s" };
        write!(out, "{} file{plural} changed, +{} -{}", self.files, self.added, self.removed)
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| file.fmt(out))
    }
}

impl fmt::Display for FileDiff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.header())?;
        self.hunks().iter().try_for_each(|hunk| hunk.fmt(out))
    }
}

impl fmt::Display for Hunk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.header)?;
        for line in &self.lines {
            out.write_char(line.sign.symbol())?;
            out.write_str(&line.text)?;
            if !line.text.ends_with('\n') {
                out.write_str("\n\\ No newline at end of file\n")?;
            }
        }
        Ok(())
    }
}
