//! The live lines at the foot of the terminal. They are drawn only when standard error is one.

use std::sync::LazyLock;
use std::time::Duration;

use coldframe_protocol::Spent;
use coldframe_protocol::call::Operation;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::layout::Layout;

/// Lines of a streaming reply kept in view. The whole reply is printed once it is complete.
const STREAM_LINES: usize = 8;

/// There is one terminal, and the relay's thread also needs it, to ask about a new host.
static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes the live lines off the screen while `print` runs.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    SCREEN.suspend(print)
}

#[derive(Default)]
pub struct Progress {
    bar: Option<ProgressBar>,
    spent: Spent,
    streamed: String,
}

impl Progress {
    pub fn calling(&mut self, operation: Operation, spent: Spent) {
        // The call that begins now is itself a step.
        self.spent = Spent { steps: spent.steps + u64::from(operation == Operation::Execute), ..spent };
        self.working(match operation {
            Operation::Prompt => "drafting the Prompt",
            Operation::Plan => "drafting the Plan",
            Operation::Compare => "comparing the Plan with the exclusions",
            Operation::Classify | Operation::Answer | Operation::Execute => "thinking",
        });
    }

    pub fn working(&mut self, activity: &str) {
        self.streamed.clear();
        let Spent { steps, usage, millis, .. } = self.spent;
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}{spinner} {prefix} · {elapsed}")
                .expect("a fixed template");
            let bar = SCREEN.add(
                ProgressBar::new_spinner().with_style(style).with_elapsed(Duration::from_millis(millis)),
            );
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(100));
            }
            bar
        });
        let step = if steps > 0 { format!(" · step {steps}") } else { String::new() };
        bar.set_message("");
        bar.set_prefix(format!("{activity}{step} · {} tokens", usage.total()));
    }

    pub fn stream(&mut self, text: &str) {
        let Some(bar) = self.bar.as_ref().filter(|bar| !bar.is_hidden()) else { return };
        self.streamed += text;
        let recent =
            &self.streamed[self.streamed.floor_char_boundary(self.streamed.len().saturating_sub(2000))..];
        let lines = Layout::for_stdout().wrap(recent);
        bar.set_message(
            lines[lines.len().saturating_sub(STREAM_LINES)..]
                .iter()
                .map(|line| format!("  ┆ {line}\n"))
                .collect::<String>(),
        );
    }

    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
            SCREEN.remove(&bar);
        }
    }
}
