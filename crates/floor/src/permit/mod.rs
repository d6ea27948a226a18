//! The floor's decision on one action.

mod command;

use std::path::{Component, Path, PathBuf};

pub use command::commit_folder;

use crate::address::{HostPattern, Service};
use crate::policy::{Globs, Policy};
use crate::refusal::{Level, Next, Refusal, quote};

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    /// `path` is relative to the workspace.
    Write { path: &'a Path },
    /// `branch` is the workspace's current branch. It matters only where [`commit_folder`] lies in the
    /// workspace's own repository, and is `None` elsewhere and on a detached head.
    Execute { argv: &'a [String], branch: Option<&'a str> },
    /// `port` is `None` for a look-up of the name.
    Connect { host: &'a str, port: Option<u16> },
}

/// The terms on which an action is allowed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allowed {
    /// A path in the workspace with no `.` or `..` in it.
    Write(PathBuf),
    Execute,
    /// The host's public addresses only.
    Public {
        opaque: bool,
    },
    /// The service's endpoint only.
    Service {
        service: Service,
        opaque: bool,
    },
}

pub fn decide(policy: &Policy, action: Action<'_>) -> Result<Allowed, Refusal> {
    match action {
        Action::Write { path } => write(policy, path),
        Action::Execute { argv, branch } => execute(policy, argv, branch),
        Action::Connect { host, port } => connect(policy, host, port),
    }
}

/// The rule of the highest level among `rules`, since lifting a lower one would change nothing.
fn highest<'a>(
    policy: &Policy,
    key: &'static str,
    rules: impl Iterator<Item = &'a str>,
) -> Option<(&'a str, Level)> {
    let rules = rules.map(|rule| (rule, policy.provenance.of_item(key, rule).level()));
    rules.min_by_key(|&(_, level)| (matches!(level, Level::Operator | Level::Project), level))
}

fn write(policy: &Policy, path: &Path) -> Result<Allowed, Refusal> {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => return Err(Refusal::out_of_tree_write(path)),
        }
    }
    if !policy.protect.is_empty()
        && let Some((rule, level)) = highest(policy, "protect", Globs::new(&policy.protect).covering(&inside))
    {
        return Err(Refusal::protected_by(&inside, rule, level));
    }
    Ok(Allowed::Write(inside))
}

fn execute(policy: &Policy, argv: &[String], branch: Option<&str>) -> Result<Allowed, Refusal> {
    let rules = policy.deny_commands.iter().map(String::as_str).filter(|rule| command::matches(rule, argv));
    if let Some((rule, level)) = highest(policy, "deny_commands", rules) {
        // A shell tries the program in each folder of PATH. By its bare name, those are one refusal.
        let mut named: Vec<&str> = argv.iter().map(String::as_str).collect();
        named[0] = command::program(named[0]);
        return Err(Refusal::policy_block(&named, rule, level));
    }
    match (&policy.trunk, branch) {
        (Some(trunk), Some(branch)) if branch != trunk && commit_folder(argv).is_some() => {
            Err(Refusal::off_trunk(branch, trunk, policy.provenance.of("trunk").level()))
        }
        _ => Ok(Allowed::Execute),
    }
}

fn connect(policy: &Policy, host: &str, port: Option<u16>) -> Result<Allowed, Refusal> {
    let named = |patterns: &[HostPattern]| patterns.iter().any(|pattern| pattern.matches(host));
    let opaque = named(&policy.opaque_hosts);
    if let Some(service) =
        policy.services.iter().find(|service| service.matches(host, port.unwrap_or(service.port)))
    {
        return Ok(Allowed::Service { service: service.clone(), opaque });
    }
    let under_ceiling = || host.parse().is_ok_and(|name| policy.ceiling.admits(&name));
    if !policy.offline && (named(&policy.allow_hosts) || opaque && under_ceiling()) {
        return Ok(Allowed::Public { opaque });
    }
    let refusal = Refusal::egress_unsanctioned(host, port);
    let (say, rule) = match host.parse() {
        _ if policy.offline => {
            ("This run is offline. Work with what is here, and tell the operator what is missing.", "offline")
        }
        Ok(name) if !policy.ceiling.admits(&name) => {
            ("The organisation rules this host out. Tell the operator, then go on with the rest.", "ceiling")
        }
        _ => return Err(refusal),
    };
    let run = format!("coldframe request help {}", quote(&format!("the task needs {host} ({rule})")));
    Err(refusal.with_rule(rule).with_next(Next::agent(say, run)))
}

#[cfg(test)]
mod tests;
