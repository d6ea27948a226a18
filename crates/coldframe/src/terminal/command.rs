//! What a typed line means to a waiting task.

use std::{env, fs, process};

use anyhow::{Context, ensure};
use coldframe_protocol::{Confirmer, Draft, Input};

use crate::Answer;

#[derive(Debug, PartialEq)]
pub enum Command {
    Nothing,
    Confirm,
    Edit,
    Allow,
    Quit,
    Help,
    Input(Input),
}

impl Command {
    /// A command counts only at the very start of what was entered, and those that take no text must be all
    /// of it. Anything else, a pasted log included, is the user's words.
    pub fn parse(entry: &str) -> Self {
        let trimmed = entry.trim();
        let (word, rest) = trimmed.split_once(char::is_whitespace).unwrap_or((trimmed, ""));
        let text = rest.trim_start().to_owned();
        match (word.to_lowercase().as_str(), text.is_empty()) {
            ("", _) => Self::Nothing,
            ("/confirm", true) => Self::Confirm,
            ("/edit", true) => Self::Edit,
            ("/allow", true) => Self::Allow,
            ("/quit" | "/exit", true) => Self::Quit,
            ("/cancel", true) => Self::Input(Input::Cancel),
            ("/revise", false) => Self::Input(Input::Revise { text }),
            ("/task", false) => Self::Input(Input::ChangeTask { text }),
            (word, true) if word.starts_with('/') && !word[1..].contains(['/', '.']) => Self::Help,
            _ => Self::Input(Input::Say { text: entry.into() }),
        }
    }
}

pub fn confirm(draft: &Draft) -> Answer {
    Answer::Input(Input::Confirm { hash: draft.hash.clone(), by: Confirmer::Person })
}

/// Lets the user rewrite `text` in their own editor.
pub fn edit(text: &str) -> anyhow::Result<String> {
    let file = tempfile::Builder::new().prefix("coldframe-").suffix(".txt").tempfile()?;
    fs::write(file.path(), text)?;
    let editor = env::var("VISUAL").or_else(|_| env::var("EDITOR")).unwrap_or_else(|_| "vi".into());
    // The variable is a command line, such as `code --wait`.
    let status =
        process::Command::new("sh").arg("-c").arg(format!("{editor} \"$0\"")).arg(file.path()).status()?;
    ensure!(status.success(), "{editor} ended with {status}, so the draft is unchanged");
    let edited = fs::read_to_string(file.path()).context("the edited draft cannot be read")?;
    ensure!(!edited.trim().is_empty(), "the edited text is empty, so the draft is unchanged");
    Ok(edited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_words_inside_other_text_are_data() {
        for entry in [
            "see log:\n/confirm",
            "/confirm\nTraceback",
            "/confirm but use tabs",
            "/usr/bin/env",
            "\"/cancel\"",
        ] {
            assert_eq!(Command::parse(entry), Command::Input(Input::Say { text: entry.into() }));
        }
    }

    #[test]
    fn commands_ignore_case_and_stray_spaces() {
        assert_eq!(Command::parse(" /Confirm "), Command::Confirm);
        assert_eq!(Command::parse("/revise  a\nb"), Command::Input(Input::Revise { text: "a\nb".into() }));
        assert_eq!(Command::parse("/confrim"), Command::Help);
    }
}
