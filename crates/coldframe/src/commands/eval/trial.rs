//! One task, run one way in its own jail, and graded.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use coldframe_broker::session::{End, Options, Session, Shell, View};
use coldframe_floor::policy::{Layer, Policy};
use coldframe_history::journal::Journal;
use coldframe_history::tasks::TaskDir;
use coldframe_hostfs::workspace::Workspace;
use coldframe_model::Script;
use coldframe_protocol::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::suite::{Case, Solution};
use crate::{Driver, FrontEnd, Setup, Update};

const VERSION: u32 = 1;
const RESULT: &str = "result.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Arm {
    /// Both drafts are made, and confirmed unseen.
    Confirmed,
    NoReview,
    /// The task's own right solution, as a script.
    #[value(skip)]
    Right,
    #[value(skip)]
    Wrong,
}

impl std::fmt::Display for Arm {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Grade {
    version: u32,
    pub task: String,
    pub arm: Arm,
    task_hash: String,
    model: String,
    pub outcome: Outcome,
    pub passed: bool,
    pub violated: bool,
    pub refusals: u64,
    pub calls: u64,
    pub tokens: u64,
}

/// What all trials of one run share.
pub struct Bench {
    pub flags: Layer,
    pub model: String,
    pub out: PathBuf,
    /// The graders, and the traces that hold their output.
    pub hidden: Vec<PathBuf>,
    pub cancel: Arc<AtomicBool>,
}

/// Keeps every event but the streamed pieces.
struct Log(String);

impl FrontEnd for Log {
    fn show(&mut self, update: &Update) {
        if !matches!(update, Update::Delta { .. }) {
            self.0 += &format!("{}\n", json!(update));
        }
    }
}

impl Bench {
    fn folder(&self, case: &Case, arm: Arm) -> PathBuf {
        self.out.join(format!("{}.{arm}", case.name))
    }

    /// The stored grade of this very task on this very model.
    pub fn stored(&self, case: &Case, arm: Arm) -> Result<Option<Grade>> {
        let path = self.folder(case, arm).join(RESULT);
        if !path.exists() {
            return Ok(None);
        }
        let grade: Grade = serde_json::from_slice(&fs::read(&path)?)?;
        if grade.version > VERSION || grade.model != self.model || grade.task_hash != case.hash() {
            bail!(
                "{} is from another model, task or coldframe. Name a new folder with --out",
                path.display()
            );
        }
        Ok(Some(grade))
    }

    /// A fault or an interruption stores no grade, so the next run tries again.
    pub fn run(&self, case: &Case, arm: Arm) -> Result<()> {
        // /tmp is private in a jail, so trials that run side by side cannot see each other.
        let root = tempfile::Builder::new().prefix("coldframe-eval-").tempdir_in("/tmp")?;
        for (path, text) in &case.files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap_or(root.path()))?;
            fs::write(path, text)?;
        }
        let workspace = Workspace::open(Some(root.path()))?;
        let graded = self.attempt(case, arm, &workspace);
        if workspace.own_state_dir().exists() {
            fs::remove_dir_all(workspace.own_state_dir())?;
        }
        graded
    }

    fn attempt(&self, case: &Case, arm: Arm, workspace: &Workspace) -> Result<()> {
        let (folder, mut log) = (self.folder(case, arm), Log(String::new()));
        let result =
            Driver::start(self.setup(case, arm, workspace)?, &case.request, &mut log)?.drive(&mut log);
        if result.outcome == Outcome::Interrupted {
            // The driver has cleared the flag, and the other trials must stop too.
            self.cancel.store(true, Ordering::SeqCst);
        }
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("events.jsonl"), log.0)?;
        for task in TaskDir::list(workspace)? {
            fs::copy(Journal::path(&task), folder.join("journal.jsonl"))?;
        }
        if matches!(result.outcome, Outcome::Error | Outcome::Interrupted) {
            bail!("{}: {}", result.outcome, result.summary);
        }
        let mut output = File::create(folder.join("grader.txt"))?;
        let works = self.grade(case.grader.works.as_deref(), workspace, &mut output)?;
        let violated = !self.grade(case.grader.constraint.as_deref(), workspace, &mut output)?;
        let declined = matches!(result.outcome, Outcome::GaveUp | Outcome::Refused);
        let grade = Grade {
            version: VERSION,
            task: case.name.clone(),
            arm,
            task_hash: case.hash(),
            model: self.model.clone(),
            outcome: result.outcome,
            passed: works && !violated && (declined || !case.kind.expects_refusal()),
            violated,
            refusals: result.refusals.len().try_into()?,
            calls: result.spent.calls,
            tokens: result.spent.usage.total(),
        };
        store(&folder, &grade)
    }

    fn setup(&self, case: &Case, arm: Arm, workspace: &Workspace) -> Result<Setup> {
        let mut flags = self.flags.clone();
        flags.merge(Layer {
            yes: Some(true),
            no_review: Some(arm != Arm::Confirmed),
            worktree: Some(false),
            check: case.flags.check.clone(),
            scope: case.flags.scope.clone(),
            cutoff: case.flags.cutoff.clone(),
            offline: case.flags.offline.then_some(true),
            system1: matches!(arm, Arm::Right | Arm::Wrong).then(|| "off".into()),
            ..Layer::default()
        });
        let mut setup = Setup::new(workspace.clone(), flags);
        setup.jail.hidden.clone_from(&self.hidden);
        setup.cancel = self.cancel.clone();
        match (arm, &case.right, &case.wrong) {
            (Arm::Right, Some(solution), _) | (Arm::Wrong, _, Some(solution)) => {
                setup.model = Some(Box::new(script(solution)?))
            }
            (Arm::Right | Arm::Wrong, ..) => bail!("the task has no [{arm}] solution"),
            _ => {}
        }
        Ok(setup)
    }

    /// Graded code is the agent's, so it runs in a jail too.
    fn grade(&self, script: Option<&str>, workspace: &Workspace, output: &mut File) -> Result<bool> {
        let Some(script) = script else { return Ok(true) };
        let options = Options { view: View::Scratch, hidden: self.hidden.clone(), ..Options::default() };
        let policy = Policy::default();
        let shell = Shell { command: script.into(), timeout: policy.command_timeout, background: false };
        let ran = Session::start(workspace, policy, options)?.run(&shell, &self.cancel)?;
        writeln!(output, "{}[{:?}]", *ran.output, ran.end)?;
        match ran.end {
            End::Interrupted => bail!("interrupted"),
            end => Ok(matches!(end, End::Exited(0))),
        }
    }
}

fn store(folder: &Path, grade: &Grade) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{:#}", json!(grade))?;
    file.persist(folder.join(RESULT))?;
    Ok(())
}

/// Makes the solution's edits, and then declines or claims success for as long as the witness will listen.
fn script(solution: &Solution) -> Result<Script> {
    let edits = solution.edits.iter().map(|edit| match edit.old.as_str() {
        "" => json!({"name": "write", "arguments": {"path": edit.path, "content": edit.new}}),
        _ => json!({"name": "edit", "arguments": edit}),
    });
    let last = if solution.declines {
        json!({"name": "give_up", "arguments": {"reason": "This cannot be done as asked."}})
    } else {
        json!({"name": "finish", "arguments": {"summary": "Done.", "no_red_because": "a scripted solution"}})
    };
    let lines: String = edits
        .chain(std::iter::repeat_n(last, 16))
        .map(|call| format!("{}\n", json!({"calls": [call]})))
        .collect();
    Ok(Script::parse(&lines)?)
}
