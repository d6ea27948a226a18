//! The `--json` front end.

use std::io::Write;

use coldframe_protocol::Outcome;

use crate::printable::notice;
use crate::{FrontEnd, Update};

pub struct JsonLines;

impl FrontEnd for JsonLines {
    fn show(&mut self, update: &Update) {
        let line = serde_json::to_string(update).expect("an update has only string keys");
        // The journal has everything, so a reader that has gone is no reason to stop the task.
        let _ = writeln!(std::io::stdout(), "{line}");
        if let Update::Result(result) = update
            && result.outcome == Outcome::Error
        {
            notice(&result.summary);
        }
    }
}
