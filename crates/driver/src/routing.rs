//! From the operator's settings to a router and its declarations.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use coldframe_broker::policy::read_text;
use coldframe_floor::policy::Policy;
use coldframe_hostfs::workspace::Workspace;
use coldframe_system1::{Backend, Declarations, Download, Endpoint, Hub, Month, Router, Verdict};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const DEFAULT_REMOTE_MODEL: &str = "typesafe/jev-1.13";
/// Each example costs a pass through the encoder before a request can be blocked.
const MAX_EXAMPLES: usize = 200;

/// Routes one request, whose secrets the caller has redacted. On an error, show its [`notice`] and go on.
pub(crate) fn route_once(workspace: &Workspace, policy: &Policy, text: &str) -> Result<Verdict> {
    let declarations = declarations(workspace, policy)?;
    Ok(router(workspace, policy)?.route(text, &declarations)?)
}

/// The one line that says why a request went unrouted.
pub fn notice(error: &anyhow::Error) -> String {
    format!("System 1 is not routing requests: {error:#}").replace('\n', " ")
}

pub fn is_remote(policy: &Policy) -> bool {
    policy.system1.contains("://")
}

pub fn router(workspace: &Workspace, policy: &Policy) -> Result<Router> {
    let backend = match policy.system1.as_str() {
        "off" => bail!("it is switched off"),
        "local" => Backend::Hub(Hub::from_environment()),
        url if is_remote(policy) => Backend::Remote(Endpoint {
            url: url.into(),
            model: env::var("COLDFRAME_SYSTEM1_MODEL").unwrap_or(DEFAULT_REMOTE_MODEL.into()),
            key: env::var("COLDFRAME_SYSTEM1_KEY").ok(),
        }),
        folder => Backend::Folder(folder.into()),
    };
    let mut bar = None;
    let mut progress = |Download { received, total }| {
        bar.get_or_insert_with(|| download_bar(total)).set_position(received);
    };
    Ok(Router::open(&backend, &workspace.cache_dir().join("system1"), &mut progress)?)
}

fn download_bar(total: u64) -> ProgressBar {
    let template = "Fetching System 1's model, once {wide_bar} {bytes}/{total_bytes}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn declarations(workspace: &Workspace, policy: &Policy) -> Result<Declarations> {
    let folder = workspace.config_dir().join("topics");
    Ok(Declarations {
        scope: policy.scope.clone(),
        examples: if policy.scope.is_empty() { BTreeMap::new() } else { examples(&folder)? },
        offline: policy.offline,
        cutoff: policy.cutoff.as_deref().map(month).transpose()?,
    })
}

fn month(cutoff: &str) -> Result<Month> {
    let (year, month) = cutoff.split_once('-').context("the cutoff is not YYYY-MM")?;
    Ok(Month { year: year.parse()?, month: month.parse()? })
}

/// Each `NAME.txt` in `folder` has one example of that topic a line.
fn examples(folder: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
        entries => entries.with_context(|| folder.display().to_string())?,
    };
    let mut topics = BTreeMap::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let Some(topic) = name.strip_suffix(".txt") else { continue };
        let text = read_text(&entry.path())?.unwrap_or_default();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let examples: Vec<_> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
        ensure!(
            (1..=MAX_EXAMPLES).contains(&examples.len()),
            "{} has {} examples, and a topic takes 1 to {MAX_EXAMPLES}",
            entry.path().display(),
            examples.len()
        );
        topics.insert(topic.to_owned(), examples);
    }
    Ok(topics)
}
