//! `coldframe demo`: the whole flow on a sample project. Only the model's replies are scripted.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use coldframe_broker::workspace::Workspace;
use coldframe_floor::policy::Layer;
use coldframe_model::Script;
use coldframe_protocol::{Confirmer, Input, Wait};

use crate::json::JsonLines;
use crate::terminal::Terminal;
use crate::{Answer, Driver, FrontEnd, Setup, Update};

const REQUEST: &str = "catch only TimeoutError and ConnectionError; let anything else propagate";
const SCRIPT: &str = include_str!("../../demo/script.jsonl");
const PROJECT: [(&str, &str); 3] = [
    ("client.py", include_str!("../../demo/client.py")),
    ("test_client.py", include_str!("../../demo/test_client.py")),
    (".env", "API_PASSWORD=made-up-for-the-demo-7f3a9c\n"),
];
const INTRODUCTION: &str = "\
coldframe demo: the jail, the tools and the tests are real. The model's replies are scripted
(model-written), the demo confirms both gates for you, and System 1 is off to spare a download.
";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print events as JSON Lines
    #[arg(long)]
    json: bool,
}

/// Stands in for a user who agrees with both drafts.
struct Agreeable(Box<dyn FrontEnd>);

impl FrontEnd for Agreeable {
    fn show(&mut self, update: &Update) {
        match update {
            // The sample is thrown away, so there is nothing left to run a command on.
            Update::Result(result) => {
                let mut result = result.clone();
                (result.next, result.receipt) = (None, None);
                self.0.show(&Update::Result(result));
            }
            Update::Notice { text } if text.contains("System 1") => {}
            other => self.0.show(other),
        }
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        let Wait::Gate(draft) = wait else { return None };
        Some(Answer::Input(Input::Confirm { hash: draft.hash.clone(), by: Confirmer::Person }))
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Not under /tmp, which is private in the jail: the sample needs a real outside to be kept from.
    let folder = tempfile::Builder::new()
        .prefix("coldframe-demo-")
        .tempdir_in("/var/tmp")
        .context("the demo needs a folder in /var/tmp")?;
    let (project, home) = (folder.path().join("sample"), folder.path().join("home"));
    [&project, &home].into_iter().try_for_each(fs::create_dir)?;
    PROJECT.iter().try_for_each(|(name, text)| fs::write(project.join(name), text))?;

    let flags = Layer { system1: Some("off".into()), model: Some("scripted".into()), ..Layer::default() };
    let mut setup = Setup::new(Workspace::with_home(&project, &home)?, flags);
    setup.model = Some(Box::new(Script::parse(SCRIPT)?));
    let terminal = Terminal::new(None);
    let mut front = if args.json {
        JsonLines.show(&Update::Notice { text: INTRODUCTION.replace('\n', " ").trim_end().into() });
        Agreeable(Box::new(JsonLines))
    } else {
        terminal.print(&format!("{INTRODUCTION}\ntask> {REQUEST}\n"));
        Agreeable(Box::new(Terminal::new(None).with_shell_output()))
    };
    let result = Driver::start(setup, REQUEST, &mut front)?.drive(&mut front);
    if !args.json {
        let fixed = fs::read_to_string(project.join(PROJECT[0].0))?;
        let change =
            similar::TextDiff::from_lines(PROJECT[0].1, &fixed).unified_diff().context_radius(1).to_string();
        terminal
            .print(&format!("\n{change}\nnext: coldframe --model PROVIDER:NAME, in a project of your own\n"));
    }
    Ok(result.outcome.exit_code().into())
}
