//! Runs tasks for the command line: picks the front end, wires up Ctrl-C and gives the exit status.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use coldframe_broker::usage::UsageError;
use coldframe_driver::{result_of_fault, saved_flags};
use coldframe_floor::policy::{Layer, Policy};
use coldframe_guard::secrets::Secrets;
use coldframe_hostfs::workspace::Workspace;
use coldframe_protocol::Outcome;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::flags::TaskArgs;
use crate::json::JsonLines;
use crate::terminal::{self, Keyboard, Terminal, ask_host};
use crate::{Driver, FrontEnd, Setup, Update};

// The flags of every command that runs a task. A doc comment here would replace those commands' own help.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    common: TaskArgs,
    /// Add each of the model's replies to FILE, for `--model replay:FILE`
    #[arg(long, value_name = "FILE", help_heading = None::<&str>)]
    record: Option<PathBuf>,
}

/// What a command's flags are laid over.
pub enum Base<'a> {
    Nothing,
    /// The flags of an earlier task, by default the latest.
    Task(Option<&'a str>),
}

pub struct Console {
    pub workspace: Workspace,
    pub flags: Layer,
    pub policy: Policy,
    record: Option<PathBuf>,
    cancel: Arc<AtomicBool>,
    /// Absent under `--json`.
    pub terminal: Option<Terminal>,
}

impl Console {
    pub fn open(args: Args, base: Base) -> Result<Self> {
        let workspace = args.common.workspace.open()?;
        let mut flags = match base {
            Base::Nothing => Layer::default(),
            Base::Task(id) => saved_flags(&workspace, id)?,
        };
        flags.merge(args.common.task.layer());
        let policy = coldframe_broker::policy::load(&workspace, &flags)?.policy;
        let attended = !policy.json && terminal::is_attended();
        let redactor = attended
            .then(|| Secrets::discover(&workspace, &policy, env::vars_os()))
            .transpose()?
            .map(|it| it.redactor());
        let keyboard = redactor.map(|redactor| Keyboard::open(&workspace, redactor)).transpose()?;
        // At a terminal an interruption asks what to do next, which is no answer to SIGTERM.
        let cancel = cancel_on_signals(!attended)?;
        let terminal = (!policy.json).then(|| Terminal::new(keyboard));
        Ok(Self { workspace, flags, policy, record: args.record, cancel, terminal })
    }

    pub fn keyboard(&mut self) -> Option<&mut Keyboard> {
        self.terminal.as_mut()?.keyboard.as_mut()
    }

    /// Offers the picker if no model is named and someone is there. False when they leave it.
    pub fn ensure_model(&mut self) -> Result<bool> {
        let (workspace, named) =
            (self.workspace.clone(), self.policy.model.is_some() || self.policy.agent.is_some());
        self.keyboard()
            .filter(|_| !named)
            .map_or(Ok(true), |keyboard| terminal::picker::pick_model(keyboard, &workspace))
    }

    pub fn run(&mut self, request: &str) -> Result<ExitCode> {
        self.drive(|setup, front| Driver::start(setup, request, front))
    }

    /// Drives the task that `open` gives, and then any new task that the user turned to at its gate.
    pub fn drive(
        &mut self,
        open: impl FnOnce(Setup, &mut dyn FrontEnd) -> Result<Driver>,
    ) -> Result<ExitCode> {
        self.cancel.store(false, Ordering::SeqCst);
        let mut setup = Setup::new(self.workspace.clone(), self.flags.clone());
        (setup.record, setup.cancel) = (self.record.clone(), self.cancel.clone());
        if let Some(ask) = ask_host(&self.workspace).filter(|_| self.keyboard().is_some()) {
            setup.jail.ask_host = Some(Arc::new(move |host| terminal::suspend(|| ask(host))));
        }
        let front: &mut dyn FrontEnd = match &mut self.terminal {
            Some(terminal) => terminal,
            None => &mut JsonLines,
        };
        let result = match open(setup, front) {
            Ok(driver) => {
                let result = driver.drive(front);
                if let Some(request) = &result.successor {
                    return self.run(request);
                }
                result
            }
            Err(error) if error.is::<UsageError>() => return Err(error),
            Err(error) => {
                let result = result_of_fault(&error);
                front.show(&Update::Result(result.clone()));
                result
            }
        };
        Ok(result.outcome.exit_code().into())
    }
}

/// A flag that Ctrl-C sets, and SIGTERM too if asked. A second signal ends the process, which a journal survives.
pub fn cancel_on_signals(terminate: bool) -> Result<Arc<AtomicBool>> {
    let cancel = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT].into_iter().chain(terminate.then_some(SIGTERM)) {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            Outcome::Interrupted.exit_code().into(),
            cancel.clone(),
        )?;
        signal_hook::flag::register(signal, cancel.clone())?;
    }
    Ok(cancel)
}
