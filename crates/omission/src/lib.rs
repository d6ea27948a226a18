//! Syntax-tree rules that find code which should have been left out. The crate does no IO.
//!
//! ```
//! use coldframe_omission::Checker;
//!
//! let source = b"try:\n    fetch()\nexcept Exception as e:\n    raise e\n";
//! let report = Checker::new(&[], &[])?.check("client.py", None, source);
//! assert_eq!((report.findings[0].rule.as_str(), report.findings[0].line), ("pass-through", 3));
//! # Ok::<(), coldframe_omission::Error>(())
//! ```

mod checker;
mod condition;
mod custom;
mod error;
mod guard;
mod handler;
mod languages;
mod manifest;
mod novelty;
mod report;
mod rule;
mod scan;
mod source;
mod suppression;
mod syntax;
mod walk;

pub use checker::{Checker, MAX_FILE_BYTES};
pub use custom::RuleFile;
pub use error::Error;
pub use report::{Finding, Notice, Report};
pub use rule::RULES;
