//! Line editing, with several lines to an entry and a history.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use coldframe_broker::workspace::Workspace;
use coldframe_floor::redact::Redactor;
use rustix::termios::{QueueSelector, tcflush};
use rustyline::history::{FileHistory, History};
use rustyline::{Cmd, DefaultEditor, KeyCode, KeyEvent, Modifiers};

pub struct Keyboard {
    editor: DefaultEditor,
    history_file: PathBuf,
    redactor: Arc<Redactor>,
}

impl Keyboard {
    pub fn open(workspace: &Workspace, redactor: Arc<Redactor>) -> anyhow::Result<Self> {
        let mut editor = DefaultEditor::new()?;
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        fs::create_dir_all(workspace.own_state_dir())?;
        let history_file = workspace.own_state_dir().join("input-history");
        if history_file.exists() {
            editor.load_history(&history_file)?;
        }
        Ok(Self { editor, history_file, redactor })
    }

    /// One entry: pasted lines, Alt-Enter and a closing backslash all continue it. `None` on Ctrl-C or Ctrl-D.
    pub fn read(&mut self, prompt: &str) -> Option<String> {
        let mut entry = self.editor.readline(prompt).ok()?;
        while entry.ends_with('\\') {
            entry.pop();
            entry = format!("{entry}\n{}", self.editor.readline("  ").ok()?);
        }
        self.remember(&entry);
        Some(entry)
    }

    /// History is a convenience: failing to save it must not cost the user the entry.
    fn remember(&mut self, entry: &str) {
        let history: &mut FileHistory = self.editor.history_mut();
        let _ = history.add(&self.redactor.text(entry)).and_then(|_| history.append(&self.history_file));
    }
}

pub fn discard_pending() {
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
}
