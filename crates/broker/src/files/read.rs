//! The `read` tool.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use coldframe_hostfs::nofollow;
use rustix::fs::OFlags;

use super::document::Document;
use super::{FileError, access};
use crate::session::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbering {
    Shown,
    Hidden,
}

pub(super) fn read(
    session: &Session,
    path: &Path,
    lines: Option<RangeInclusive<usize>>,
    mut numbering: Numbering,
    limit: usize,
) -> Result<String, FileError> {
    let file = access::open(session, path, OFlags::RDONLY).map_err(|error| match error {
        FileError::Missing(path) if let Some(nearest) = similar_name(session, &path) => {
            FileError::Misspelt { path, nearest }
        }
        other => other,
    })?;
    let bytes = match access::text(path, &file) {
        Err(FileError::Folder(_)) => {
            let entries = nofollow::entries(&file).map_err(|cause| FileError::of(path, cause.into()))?;
            let names = entries
                .iter()
                .map(|(name, kind)| format!("{}{}\n", name.display(), if kind.is_dir() { "/" } else { "" }));
            numbering = Numbering::Hidden;
            names.collect::<String>().into_bytes()
        }
        other => other?,
    };
    excerpt(&Document::new(&bytes, &session.redactor()), lines.unwrap_or(1..=usize::MAX), numbering, limit)
}

/// The entry beside `path` whose name is within two edits of its own.
fn similar_name(session: &Session, path: &Path) -> Option<PathBuf> {
    let folder = access::open(session, &Path::new(".").join(path.parent()?), OFlags::RDONLY).ok()?;
    let wanted = path.file_name()?.to_string_lossy();
    let names = nofollow::entries(&folder).ok()?.into_iter().map(|(name, _)| name);
    let (distance, name) =
        names.map(|name| (strsim::levenshtein(&name.to_string_lossy(), &wanted), name)).min()?;
    (1..=2).contains(&distance).then(|| path.with_file_name(name))
}

/// `text` without the numbers that `read` puts before lines, if every line has one.
pub(super) fn unnumbered(text: &str) -> Option<String> {
    let lines = text.split_inclusive('\n').map(|line| line.split_once('|'));
    lines
        .map(|line| line.filter(|(number, _)| number.parse::<usize>().is_ok()).map(|(_, rest)| rest))
        .collect()
}

/// The `wanted` lines, as many as fit, and a note unless that is the whole file.
fn excerpt(
    document: &Document<'_>,
    wanted: RangeInclusive<usize>,
    numbering: Numbering,
    limit: usize,
) -> Result<String, FileError> {
    let count = document.line_count();
    if count == 0 {
        return Ok("[It is empty.]".into());
    }
    let lines = document.lines().skip_while(|line| line.numbers.end <= *wanted.start());
    let mut lines = lines.take_while(|line| line.numbers.start <= *wanted.end()).map(|mut line| {
        if numbering == Numbering::Shown {
            line.text.insert_str(0, &format!("{}|", line.numbers.start));
        }
        line
    });
    let first = lines.next().ok_or(FileError::NoSuchLines { count })?;
    let (mut text, mut shown) = (first.text, first.numbers);
    if text.len() > limit {
        let (length, number) = (text.len(), shown.start);
        text.truncate(text.floor_char_boundary(limit));
        return Ok(format!("{text}\n[Line {number} of {count} is cut at {limit} of its {length} bytes.]"));
    }
    let mut rest = String::new();
    for line in lines {
        if text.len() + line.text.len() > limit {
            rest = format!(" Read on from line {}.", line.numbers.start);
            break;
        }
        text.push_str(&line.text);
        shown.end = line.numbers.end;
    }
    if shown.len() < count {
        let gap = if text.ends_with('\n') { "" } else { "\n" };
        let _ = write!(text, "{gap}[Lines {}-{} of {count}.{rest}]", shown.start, shown.end - 1);
    }
    Ok(text)
}
