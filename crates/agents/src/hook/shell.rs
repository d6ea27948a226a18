//! Reads the start of a shell command, for as long as what it will do is certain.
//!
//! Reading stops at the first thing that is not a plain command with literal words: an expansion, a loop, a
//! subshell, a here-document's body, or a command that runs only on a condition. A whole shell parser would take
//! longer to set up than a hook may take to run, and past that point nothing is certain anyway.

use std::iter::Peekable;
use std::str::Chars;

/// Programs and keywords that change what later words mean, or whether later commands run.
#[rustfmt::skip]
const CONTROL_WORDS: [&str; 27] = [
    "!", ".", "[[", "alias", "builtin", "case", "coproc", "eval", "exec", "exit", "export", "for", "function", "if",
    "ln", "mv", "popd", "pushd", "return", "select", "set", "source", "trap", "unset", "until", "while", "{",
];
/// These succeed, for all practical purposes, so what follows their `&&` runs.
const SUCCEED: [&str; 5] = ["cd", "echo", "printf", "pwd", "true"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Command {
    pub words: Vec<String>,
    /// The targets of its output redirections.
    pub outputs: Vec<String>,
}

pub(super) fn certain_commands(script: &str, home: Option<&str>) -> Vec<Command> {
    let mut reader = Reader { rest: script.chars().peekable(), home, has_document: false };
    let mut commands = Vec::new();
    while let Some((command, separator)) = reader.command() {
        let program = command.words.first().map_or("", String::as_str);
        if CONTROL_WORDS.contains(&program) || program.contains('=') {
            break;
        }
        let goes_on = match separator {
            "&&" => SUCCEED.contains(&program),
            // In a pipeline or the background, `cd` would move a subshell alone.
            "|" | "&" => program != "cd",
            ";" => true,
            "\n" => !reader.has_document,
            _ => false,
        };
        let is_piped_cd = separator == "|"
            && reader.rest.clone().skip_while(|c| c.is_whitespace()).take(2).eq("cd".chars());
        commands.push(command);
        if !goes_on || is_piped_cd {
            break;
        }
    }
    commands
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    home: Option<&'a str>,
    /// A here-document starts on the next line.
    has_document: bool,
}

impl Reader<'_> {
    /// The next command and what ends it, or `None` if it is not plain.
    fn command(&mut self) -> Option<(Command, &'static str)> {
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            if let Some(separator) = ["&&", "||", "|", ";", "\n"].into_iter().find(|text| self.take(text)) {
                return Some((command, separator));
            }
            match self.rest.peek().copied() {
                None => return Some((command, "")),
                Some('#') => while self.rest.next_if(|&c| c != '\n').is_some() {},
                _ if self.redirection(&mut command)? => {}
                _ if self.take("&") => return Some((command, "&")),
                _ => command.words.push(self.word()?),
            }
        }
    }

    /// Whether there was one.
    fn redirection(&mut self, command: &mut Command) -> Option<bool> {
        let start = self.rest.clone();
        self.rest.next_if(char::is_ascii_digit);
        let operators = ["<<<", "<<-", "<<", "<&", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let Some(operator) = operators.into_iter().find(|text| self.take(text)) else {
            self.rest = start;
            return Some(false);
        };
        self.skip_blanks();
        let target = self.word()?;
        self.has_document |= matches!(operator, "<<" | "<<-");
        if operator.contains('>') && operator != ">&" {
            command.outputs.push(target);
        }
        Some(true)
    }

    fn word(&mut self) -> Option<String> {
        let is_end = |c: &char| " \t\n;&|<>".contains(*c);
        self.rest.peek().filter(|c| !is_end(c))?;
        let mut word = String::new();
        if self.take("~/") {
            word = format!("{}/", self.home?);
        }
        while let Some(c) = self.rest.next_if(|c| !is_end(c)) {
            match c {
                '\'' => word += &self.quoted('\'', "")?,
                '"' => word += &self.quoted('"', "$`\\")?,
                '\\' => word.push(self.rest.next().filter(|&c| c != '\n')?),
                '~' if word.is_empty() => return None,
                '$' | '`' | '(' | ')' | '{' | '*' | '?' | '[' => return None,
                _ => word.push(c),
            }
        }
        Some(word)
    }

    fn quoted(&mut self, quote: char, special: &str) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.rest.next().filter(|&c| !special.contains(c))? {
                c if c == quote => return Some(text),
                c => text.push(c),
            }
        }
    }

    fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
    }

    fn take(&mut self, text: &str) -> bool {
        let mut ahead = self.rest.clone();
        let is_next = text.chars().all(|c| ahead.next() == Some(c));
        if is_next {
            self.rest = ahead;
        }
        is_next
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn quoted_words_are_read_back_whatever_follows(words in prop::collection::vec("[ -&(-~é\n]{0,6}", 0..4), rest in "[ -~é\n]{0,20}") {
            let quoted: String = words.iter().map(|word| format!(" '{word}'")).collect();
            let commands = certain_commands(&format!("cat{quoted} > out; {rest}"), Some("/home"));
            prop_assert_eq!(&commands[0].words[1..], words);
            prop_assert_eq!(&commands[0].outputs, &["out"]);
        }
    }
}
