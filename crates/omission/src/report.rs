//! What a check returns, and how it is shown.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::scan::Hit;
use crate::source::Lines;

/// How much of a minified line is shown on each side of a finding, and of the finding itself.
const MARGIN_BYTES: usize = 100;
const UNDERLINED_BYTES: usize = 400;

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub notices: Vec<Notice>,
    /// Fingerprints of old matches that have left their file.
    pub(crate) departed: Vec<u64>,
}

impl Report {
    /// Joins the reports on one change. Code that moved from one file to another is not new.
    pub fn merge(reports: impl IntoIterator<Item = Self>) -> Self {
        let mut merged = Self::default();
        let mut departed = HashMap::<u64, usize>::new();
        for report in reports {
            merged.findings.extend(report.findings);
            merged.notices.extend(report.notices);
            report.departed.into_iter().for_each(|print| *departed.entry(print).or_default() += 1);
        }
        merged.findings.retain(|finding| {
            departed.get_mut(&finding.fingerprint).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
        });
        merged.findings.sort_by(|a, b| (&a.path, a.line, a.column).cmp(&(&b.path, b.line, b.column)));
        merged.notices.sort_by(|a, b| a.path.cmp(&b.path));
        merged
    }
}

impl From<Notice> for Report {
    fn from(notice: Notice) -> Self {
        Self { notices: vec![notice], ..Self::default() }
    }
}

/// Says that a file, or part of one, could not be checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub path: PathBuf,
    pub message: String,
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path.display(), self.message)
    }
}

/// Lines and columns count from one, columns in characters; the end is exclusive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub rule: String,
    pub path: PathBuf,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    /// What is wrong and what to remove.
    pub message: String,
    /// False for advice, which fails nothing.
    pub binding: bool,
    fingerprint: u64,
    excerpt: String,
    underlined: Range<usize>,
}

impl Finding {
    pub(crate) fn new(path: &Path, lines: &Lines, hit: &Hit, binding: bool, fingerprint: u64) -> Self {
        let (text, Range { start, end }) = (lines.text, hit.span.clone());
        let cut = text.floor_char_boundary(end.min(start + UNDERLINED_BYTES));
        let from = text.floor_char_boundary(start - lines.before(start).len().min(MARGIN_BYTES));
        let to = text.floor_char_boundary(lines.range(lines.number(cut)).end.min(cut + MARGIN_BYTES));
        Self {
            rule: hit.rule.clone(),
            path: path.into(),
            line: lines.number(start) + 1,
            column: lines.before(start).chars().count() + 1,
            end_line: lines.number(end) + 1,
            end_column: lines.before(end).chars().count() + 1,
            message: hit.message.clone(),
            binding,
            fingerprint,
            excerpt: text[from..to].into(),
            underlined: start - from..cut - from,
        }
    }

    /// The message above the underlined code, as plain text. It quotes the file, so it is untrusted.
    pub fn diagnostic(&self) -> String {
        let level = if self.binding { Level::ERROR } else { Level::NOTE.with_name("advice") };
        let path = self.path.to_string_lossy();
        let snippet = Snippet::source(&self.excerpt)
            .path(&path)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.underlined.clone()));
        let shown_column = self.excerpt[..self.underlined.start].chars().count() + 1;
        let place = |column| format!("{path}:{}:{column}", self.line);
        // The renderer counts columns from the start of the excerpt, which may be in mid-line.
        Renderer::plain()
            .render(&[level.primary_title(&self.message).id(&self.rule).element(snippet)])
            .replacen(&place(shown_column), &place(self.column), 1)
    }
}
