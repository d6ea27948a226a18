//! The `write` and `edit` tools.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use coldframe_floor::redact;
use rustix::fs::OFlags;

use super::document::Document;
use super::{FileError, access};
use crate::guard::beneath::{self, Slot};
use crate::session::Session;

/// How many of an ambiguous edit's places are named.
const MAX_NAMED: usize = 10;

pub(super) fn write(session: &Session, path: &Path, content: &str) -> Result<String, FileError> {
    let target = Target::check(session, path)?;
    let old = access::open(session, path, OFlags::RDONLY).and_then(|file| access::text(path, &file));
    let (old, verb) = match old {
        Err(FileError::Missing(_)) => (Vec::new(), "Created"),
        // There is no form to keep in these.
        Err(FileError::Binary(_) | FileError::Refused(_)) => (Vec::new(), "Replaced"),
        old => (old?, "Replaced"),
    };
    let new = Document::new(&old, &session.redactor()).with_text(content)?;
    let note = target.store(&old, &new, content)?;
    Ok(format!("{verb} {} ({} bytes).{note}", path.display(), new.len()))
}

pub(super) fn edit(session: &Session, path: &Path, old: &str, new: &str) -> Result<String, FileError> {
    let target = Target::check(session, path)?;
    let [old, new] = [old, new].map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    if old.is_empty() || old == new {
        return Err(if old.is_empty() { FileError::EmptyOld } else { FileError::NoChange });
    }
    let before = access::text(path, &access::open(session, path, OFlags::RDONLY)?)?;
    let document = Document::new(&before, &session.redactor());
    let mut text = document.text();
    let at = only_place(&document, &text, &old)?;
    text.replace_range(at..at + old.len(), &new);
    let note = target.store(&before, &document.with_text(&text)?, &text)?;
    Ok(format!("Edited {} at line {}.{note}", path.display(), line_at(&document, at)))
}

fn only_place(document: &Document<'_>, text: &str, old: &str) -> Result<usize, FileError> {
    let first = text.find(old).ok_or_else(|| FileError::NoMatch(hint(document, old)))?;
    // `aa` is in `aaa` twice, though a search that skips what it has matched finds it once.
    let next = text.ceil_char_boundary(first + 1);
    let others: Vec<_> = text[next..].match_indices(old).map(|(at, _)| next + at).collect();
    if others.is_empty() {
        return Ok(first);
    }
    let named = std::iter::once(&first).chain(&others).take(MAX_NAMED);
    let lines: Vec<_> = named.map(|&at| line_at(document, at).to_string()).collect();
    Err(FileError::SeveralMatches { count: others.len() + 1, lines: lines.join(", ") })
}

fn line_at(document: &Document<'_>, offset: usize) -> usize {
    let mut end = 0;
    let line = document.lines().find(|line| {
        end += line.text.len();
        end > offset
    });
    line.map_or(1, |line| line.numbers.start)
}

/// Points at where `old` was probably meant to be.
fn hint(document: &Document<'_>, old: &str) -> String {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let first = old.lines().map(squeezed).find(|line| !line.is_empty()).unwrap_or_default();
    match document.lines().find(|line| !first.is_empty() && squeezed(&line.text).contains(&first)) {
        Some(line) => format!(
            "Its first line is like line {}; the spacing or a later line differs. Read from there and copy the \
             text exactly.",
            line.numbers.start
        ),
        None => "Read the file again and copy the text exactly.".into(),
    }
}

struct Target<'a> {
    session: &'a Session,
    path: &'a Path,
    /// Where the path leads on the host. It only explains: the kernel decides what is written.
    real: PathBuf,
}

impl<'a> Target<'a> {
    fn check(session: &'a Session, path: &'a Path) -> Result<Self, FileError> {
        let whole = session.workspace().root().join(path);
        let existing = whole.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
        let real = existing.map_or(whole.clone(), |(above, real)| {
            real.components().chain(whole.components().skip(above.components().count())).collect()
        });
        match session.guard().and_then(|guard| guard.protects(&real)) {
            Some(refusal) => Err(refusal.into()),
            None => Ok(Self { session, path, real }),
        }
    }

    /// Returns anything that the model should be told, with a space before it.
    fn store(&self, old: &[u8], new: &[u8], typed: &str) -> Result<String, FileError> {
        let secrets = self.session.secrets();
        if secrets.overwritten(self.path, old, new).is_some() {
            return Err(FileError::WouldLoseSecret);
        }
        let is_live =
            self.session.guard().is_some() && self.real.starts_with(self.session.workspace().root());
        if is_live && secrets.is_masked(&self.real) {
            return Ok(secrets.save(&self.real, new)?.map(|report| format!(" {report}")).unwrap_or_default());
        }
        self.put(new)?;
        secrets.authored(&self.real, typed.as_bytes());
        let is_foreign = redact::substitutes(new).len() > redact::substitutes(old).len();
        let note =
            " A placeholder or stand-in from elsewhere was written as it stands, not as the real value.";
        Ok(if is_foreign { note.into() } else { String::new() })
    }

    fn put(&self, content: &[u8]) -> Result<(), FileError> {
        let io = |cause| FileError::of(self.path, cause);
        let open = || access::open(self.session, self.path, OFlags::WRONLY | OFlags::CREATE);
        let file: File = match (open(), self.path.parent()) {
            (Err(FileError::Missing(_)), Some(parent)) => {
                self.session.create_dir_all(parent).map_err(io)?;
                open()
            }
            (opened, _) => opened,
        }?;
        let found = file.metadata().map_err(io)?;
        match self.real.parent().zip(self.real.file_name()) {
            // Package managers link files in from a shared store, which must not change with them.
            Some((folder, name)) if found.nlink() > 1 => {
                let folder = access::open(self.session, folder, OFlags::DIRECTORY)?;
                Slot::new(folder.into(), name).replace(content, found.mode()).map_err(io)
            }
            _ => beneath::overwrite(file, content).map_err(io),
        }
    }
}
