//! `coldframe route`, and the same routing for a task's request.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::policy;
use coldframe_broker::usage::usage;
use coldframe_driver::routing;
use coldframe_floor::policy::{Layer, Policy};
use coldframe_floor::redact::Redactor;
use coldframe_guard::secrets::known_values;
use coldframe_hostfs::workspace::Workspace;
use coldframe_system1::{Declarations, Error, Router, Verdict};
use serde::Deserialize;

use crate::flags::{RoutingFlags, WorkspaceFlag};
use crate::printable::notice;

const MAX_LINE_BYTES: usize = 16 << 20;
/// After this many failures in a row the back end is left alone, so that a dead one does not delay every line.
const MAX_FAILURES: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    workspace: WorkspaceFlag,
    #[command(flatten)]
    routing: RoutingFlags,
    /// Block requests that need the live network
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    offline: Option<bool>,
}

#[derive(Deserialize)]
struct Request {
    text: String,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (_, workspace) = args.workspace.open_to_read()?;
    let policy =
        policy::load(&workspace, &Layer { offline: args.offline, ..args.routing.layer() })?.reporting(notice);
    let mut routing = FailOpen::new(&workspace, &policy)?;
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let Some(text) = parse(&line).map_err(|problem| usage(format!("line {number}: {problem}")))? else {
            continue;
        };
        match writeln!(output, "{}", serde_json::to_string(&routing.route(text)?)?) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A line's request, or nothing for a blank line.
fn parse(line: &[u8]) -> Result<Option<String>, String> {
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("longer than {} MiB", MAX_LINE_BYTES >> 20));
    }
    let line = str::from_utf8(line).map_err(|_| "not UTF-8")?.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    serde_json::from_str(line).map(|request: Request| Some(request.text)).map_err(|error| {
        let problem = error.to_string().replace(" at line 1 column ", " at column ");
        format!(r#"{problem}; each line should look like {{"text": "the request"}}"#)
    })
}

/// A router for many requests, which answers each of them whatever becomes of its back end.
struct FailOpen {
    router: Option<Router>,
    declarations: Declarations,
    /// Present when requests leave the machine.
    redactor: Option<Redactor>,
    failures: usize,
    noticed: bool,
}

impl FailOpen {
    fn new(workspace: &Workspace, policy: &Policy) -> Result<Self> {
        let declarations =
            routing::declarations(workspace, policy).map_err(|error| usage(format!("{error:#}")))?;
        let router = routing::router(workspace, policy).inspect_err(print_notice).ok();
        let redactor = routing::is_remote(policy)
            .then(|| Redactor::new(known_values(std::env::vars_os(), &[workspace.root()])));
        Ok(Self { router, declarations, redactor, failures: 0, noticed: false })
    }

    fn route(&mut self, mut text: String) -> Result<Verdict> {
        let Some(router) = self.router.as_mut().filter(|_| self.failures < MAX_FAILURES) else {
            return Ok(Verdict::UNROUTED);
        };
        if let Some(redactor) = &self.redactor {
            text = redactor.text(&text).into_inner();
        }
        match router.route(&text, &self.declarations) {
            Ok(verdict) => {
                self.failures = 0;
                Ok(verdict)
            }
            Err(error @ Error::UnknownTopic { .. }) => Err(usage(error)),
            Err(error) => {
                self.failures += 1;
                if !std::mem::replace(&mut self.noticed, true) {
                    print_notice(&error.into());
                }
                Ok(Verdict::UNROUTED)
            }
        }
    }
}

fn print_notice(error: &anyhow::Error) {
    notice(routing::notice(error));
}
