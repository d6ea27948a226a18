//! The typed values of settings. Each reads the same text in a file as in a flag.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use crate::address::HostPattern;
use crate::as_text::stored_as_text;

/// Why a value could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{given}` is not {expected}")]
pub struct ValueError {
    given: String,
    expected: String,
}

impl ValueError {
    pub(super) fn new(given: &str, expected: impl Into<String>) -> Self {
        Self { given: given.into(), expected: expected.into() }
    }
}

stored_as_text! {
    Count: { "type": ["integer", "string"] },
    Size: { "type": ["integer", "string"] },
    Span: { "type": ["integer", "string"] },
    Cutoff: { "type": "string" },
    PathRule: { "type": "string" },
    CommandRule: { "type": "string" },
    Branch: { "type": "string" },
    Variable: { "type": "string" },
}

fn scaled(digits: &str, unit: u64) -> Option<NonZeroU64> {
    NonZeroU64::new(digits.trim().replace('_', "").parse::<u64>().ok()?.checked_mul(unit)?)
}

/// A number above zero: `200`, `32k`, `2m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count(pub u64);

impl FromStr for Count {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let count = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
            (Some(digits), _) => scaled(digits, 1_000),
            (_, Some(digits)) => scaled(digits, 1_000_000),
            _ => scaled(text, 1),
        };
        count.map(|count| Self(count.get())).ok_or_else(|| ValueError::new(text, "a whole number above zero"))
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A number of bytes: `4096`, `64KiB`, `2G`. Every unit is a power of 1024.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub u64);

const UNITS: [(&str, u64); 4] = [("T", 1 << 40), ("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

impl FromStr for Size {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let upper = text.trim().to_ascii_uppercase();
        let bare = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
        let unit = UNITS.iter().find_map(|&(letter, unit)| Some((bare.strip_suffix(letter)?, unit)));
        let (digits, unit) = unit.unwrap_or((bare, 1));
        let size = scaled(digits, unit).map(|size| Self(size.get()));
        size.ok_or_else(|| ValueError::new(text, "a size above zero, such as 64KiB or 2GiB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, unit)| self.0.is_multiple_of(*unit)) {
            Some((letter, unit)) => write!(f, "{}{letter}iB", self.0 / unit),
            None => self.0.fmt(f),
        }
    }
}

/// A length of time in milliseconds, written `90s` or `1h 30m`. A bare number is seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub u64);

impl Span {
    /// Keeps every deadline computed from a span within the clock's range.
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl FromStr for Span {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let seconds = text.parse().map(Duration::from_secs).ok();
        let span = seconds.or_else(|| humantime::parse_duration(text).ok());
        span.filter(|span| (Duration::from_millis(1)..=Self::LONGEST).contains(span))
            .map(|span| Self(span.as_millis() as u64))
            .ok_or_else(|| ValueError::new(text, "a duration from 1ms to 100 years, such as 90s, 10m or 2h"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.duration()).fmt(f)
    }
}

/// Declares a string type whose text has passed `$read`, which may also normalise it.
macro_rules! checked_text {
    ($(#[$doc:meta])* $kind:ident, $expected:literal, $read:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $kind(String);

        impl $kind {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $kind {
            type Err = ValueError;

            fn from_str(text: &str) -> Result<Self, ValueError> {
                let read: fn(&str) -> Option<&str> = $read;
                read(text).map(|read| Self(read.into())).ok_or_else(|| ValueError::new(text, $expected))
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

checked_text!(
    /// `YYYY-MM`, or `none`.
    Cutoff,
    "a month written YYYY-MM, or `none`",
    |text| match text.trim() {
        none if none.eq_ignore_ascii_case("none") => Some("none"),
        month => (month.len() == 7 && format!("{month}-01").parse::<jiff::civil::Date>().is_ok()).then_some(month),
    }
);

checked_text!(
    /// A glob over paths in the workspace, read as `.gitignore` reads it.
    PathRule,
    "a glob over paths inside the workspace, such as `migrations/` or `*.lock`",
    |text| super::globs::is_valid(text).then_some(text)
);

checked_text!(
    /// The first words of a command line, quoted as in a shell.
    CommandRule,
    "the start of a command line, such as `git push`",
    // An escaped space at the end belongs to the last word.
    |text| [text.trim(), text].into_iter().find(|rule| shlex::split(rule).is_some_and(|words| !words.is_empty()))
);

checked_text!(
    /// A git branch.
    Branch,
    "a git branch name",
    |text| {
        let text = text.trim_start_matches("refs/heads/");
        let odd = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
        let bad = text.is_empty() || text.starts_with('-') || text.contains(odd) || text.contains("..");
        (!bad).then_some(text)
    }
);

checked_text!(
    /// The name of an environment variable.
    Variable,
    "the name of a variable",
    |text| (!text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then_some(text)
);

/// `VARIABLE=HOST`: the host that receives a secret's real value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    pub variable: Variable,
    pub host: HostPattern,
}

impl FromStr for Binding {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let read = |(variable, host): (&str, &str)| {
            Some(Self { variable: variable.parse().ok()?, host: host.parse().ok()? })
        };
        text.split_once('=').and_then(read).ok_or_else(|| ValueError::new(text, "VARIABLE=HOST"))
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.variable, self.host)
    }
}
