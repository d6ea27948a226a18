//! The front end for people: text for any output, and live progress and questions on a terminal.

mod ask_host;
pub mod command;
mod keyboard;
mod layout;
pub mod picker;
mod progress;

use std::io::{IsTerminal, Write};

use coldframe_protocol::call::Operation;
use coldframe_protocol::{Input, Wait};

pub use self::ask_host::ask_host;
use self::command::Command;
use self::keyboard::Choice;
pub use self::keyboard::Keyboard;
use self::layout::Layout;
use self::progress::Progress;
pub use self::progress::suspend;
use crate::printable::notice;
use crate::{Answer, FrontEnd, Update};

pub struct Terminal {
    /// Absent when nobody is there to answer.
    pub keyboard: Option<Keyboard>,
    progress: Progress,
    operation: Option<Operation>,
    shows_output: bool,
    /// The tool last called.
    tool: &'static str,
}

pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

impl Terminal {
    pub fn new(keyboard: Option<Keyboard>) -> Self {
        Self { keyboard, progress: Progress::default(), operation: None, shows_output: false, tool: "" }
    }

    /// Also shows how each shell command's output ends.
    pub fn with_shell_output(self) -> Self {
        Self { shows_output: true, ..self }
    }

    pub fn print(&self, text: &str) {
        // The journal has everything, so a reader that has gone is no reason to stop the task.
        suspend(|| _ = write!(anstream::stdout(), "{text}"));
    }

    /// Keys typed before a draft or a question is on the screen are no answer to it.
    fn discard_type_ahead(&self) {
        if self.keyboard.is_some() {
            keyboard::discard_pending();
        }
    }
}

impl FrontEnd for Terminal {
    fn show(&mut self, update: &Update) {
        match update {
            Update::Calling { operation, spent } => {
                self.operation = Some(*operation);
                self.discard_type_ahead();
                self.progress.calling(*operation, *spent);
            }
            Update::Delta { .. }
                if matches!(self.operation, Some(Operation::Classify | Operation::Compare)) => {}
            Update::Delta { text } => self.progress.stream(text),
            Update::Tool { tool, .. } => {
                self.tool = tool;
                self.progress.working(tool);
            }
            Update::Output { .. } if !self.shows_output || self.tool != "shell" => return,
            Update::Verifying => self.progress.working("verifying"),
            Update::Gate(_) | Update::Question { .. } => {
                self.progress.clear();
                self.discard_type_ahead();
            }
            Update::Result(_) => self.progress.clear(),
            Update::Notice { text } => suspend(|| notice(text)),
            _ => {}
        }
        self.print(&Layout::for_stdout().update(update));
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        self.progress.clear();
        self.keyboard.as_ref()?;
        self.print(&Layout::for_stdout().invitation(wait));
        loop {
            let line = match wait {
                Wait::Gate(draft) if draft.is_amendment() => {
                    match self.keyboard.as_mut()?.read_yes_or_no("> ")? {
                        Choice::Yes => return Some(command::confirm(draft)),
                        Choice::No => "No.".into(),
                        Choice::Words(line) => line,
                    }
                }
                _ => self.keyboard.as_mut()?.read("> ")?,
            };
            let problem = match (Command::parse(&line), wait) {
                (Command::Confirm, Wait::Gate(draft)) => return Some(command::confirm(draft)),
                (Command::Allow, Wait::Gate(draft)) if !draft.is_amendment() => {
                    return Some(Answer::AllowOfferedHosts);
                }
                (Command::Edit, Wait::Gate(draft)) if !draft.is_amendment() => {
                    match command::edit(&draft.text) {
                        Ok(text) => return Some(Answer::Input(Input::Edit { text })),
                        Err(error) => format!("{error:#}\n"),
                    }
                }
                (Command::Nothing, Wait::Stopped { .. } | Wait::Interrupted | Wait::Fault { .. }) => {
                    return Some(Answer::Input(Input::Continue));
                }
                (Command::Input(input), _) => return Some(Answer::Input(input)),
                (Command::Quit, _) => return None,
                _ => Layout::for_stdout().invitation(wait),
            };
            self.print(&problem);
        }
    }
}
