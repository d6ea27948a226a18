//! A client made ready in its own jail, with the gateway beside it.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use coldframe_broker::session::{Options, PrivateFolder, Session};
use coldframe_broker::usage::usage;
use coldframe_egress::gateway::Gateway;
use coldframe_floor::policy::{Policy, Source};
use coldframe_hostfs::workspace::Workspace;
use rustix::fs::{Mode, OFlags};
use serde_json::Value;

use crate::clients::{Client, GATEWAY_PORT, Host, Launch};
use crate::hook::{self, Event};

/// A client that is installed and logged in.
pub(crate) struct Prepared {
    client: Client,
    program: PathBuf,
    environment: Vec<(OsString, OsString)>,
    pub launch: Launch,
    pub notices: Vec<String>,
}

pub(crate) struct Jailed {
    pub session: Session,
    _gateway: Gateway,
}

impl Prepared {
    pub fn new(
        client: Client,
        arguments: &[OsString],
        workspace: &Workspace,
        policy: &Policy,
        options: &Options,
    ) -> Result<Self> {
        let environment = options.host_environment.clone().unwrap_or_else(|| env::vars_os().collect());
        // An endpoint that is configured for another provider's model must not get this login.
        let is_meant = policy.provenance.of("base_url") == Source::Flag
            || policy.model.as_deref().is_none_or(|spec| client.model(spec).is_some());
        let base_url = policy.base_url.clone().filter(|_| is_meant);
        let mut host = Host { workspace, environment, base_url, notices: Vec::new() };
        let missing = || {
            usage(format!("{client} is not on PATH. Install it with `npm install -g {}`", client.package()))
        };
        let program = host.find_program(client).ok_or_else(missing)?;
        let launch = client.launch(&mut host, arguments)?;
        Ok(Self { client, program, environment: host.environment, launch, notices: host.notices })
    }

    /// The client's variables and folder go through `env`, so that the check, in the same jail, gets neither.
    pub fn command(&self, arguments: &[OsString], directory: Option<&Path>) -> Vec<OsString> {
        let Launch { unset, variables, flags, .. } = &self.launch;
        let mut command: Vec<OsString> = vec!["/usr/bin/env".into()];
        command.extend(unset.iter().flat_map(|name| ["-u".into(), name.into()]));
        if let Some(directory) = directory {
            command.extend([
                "-C".into(),
                directory.into(),
                ["PWD".as_ref(), directory.as_os_str()].join(OsStr::new("=")),
            ]);
        }
        command.extend(variables.iter().map(|(name, value)| format!("{name}={value}").into()));
        command.push(self.program.clone().into());
        command.extend(flags.iter().map(Into::into).chain(arguments.iter().cloned()));
        command
    }

    /// A floor that cannot be set up is an error that holds a `Refusal`.
    pub fn start(&self, workspace: &Workspace, policy: Policy, mut options: Options) -> Result<Jailed> {
        let kept_in = workspace.own_state_dir().join("clients").join(self.client.to_string());
        let (own, names) = &self.launch.carried;
        let carried: Vec<_> = names.iter().filter(|name| own.join(name).exists()).collect();
        for name in &carried {
            // What the user has deleted since the last run goes too. This follows no link.
            let _ = fs::remove_dir_all(kept_in.join(name));
        }
        options.private_folders.push(PrivateFolder { at: self.launch.home.clone(), kept_in });
        options.host_environment = Some(self.environment.clone());
        let session = Session::start(workspace, policy, options)?;
        session.open(&self.program, OFlags::RDONLY, Mode::empty()).map_err(|_| {
            let (program, package) = (self.program.display(), self.client.package());
            usage(format!("{program} is in a folder that the jail hides. Install it elsewhere: `npm install -g {package}`"))
        })?;

        let unwritable = "cannot fill the client's private folder";
        for name in carried {
            copy_in(&session, &own.join(name), &self.launch.home.join(name)).context(unwritable)?;
        }
        for (name, text) in &self.launch.files {
            put(&session, &self.launch.home.join(name), text.as_bytes(), 0o600).context(unwritable)?;
        }
        let listener = session.listen_tcp((Ipv4Addr::LOCALHOST, GATEWAY_PORT).into());
        let secrets = session.secrets().clone();
        let gateway = listener.and_then(|listener| {
            Gateway::start(listener, self.launch.routes.clone(), move || secrets.redactor())
        });
        Ok(Jailed { _gateway: gateway.context("cannot start the model gateway")?, session })
    }
}

impl Jailed {
    /// Runs `work` on another thread, and meanwhile answers the client's hooks on this one, in turn.
    pub fn with_hooks<T: Send>(
        &self,
        work: impl FnOnce() -> T + Send,
        mut answer: impl FnMut(Event) -> Option<String>,
    ) -> T {
        let (sender, calls) = mpsc::channel();
        let end = sender.clone();
        self.session.control().on(hook::CALL, move |event| {
            let (reply, replied) = mpsc::channel();
            let sent =
                serde_json::from_value(event).ok().and_then(|event| sender.send(Some((event, reply))).ok());
            sent.and_then(|()| replied.recv().ok()).unwrap_or(Value::Null)
        });
        thread::scope(|scope| {
            let worker = scope.spawn(move || (work(), end.send(None)).0);
            for (event, reply) in calls.into_iter().map_while(|call| call) {
                let text = answer(event).map(|text| self.session.redactor().text(&text).into_inner());
                let _hung_up = reply.send(Value::from(text));
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn copy_in(session: &Session, source: &Path, target: &Path) -> io::Result<()> {
    let entries =
        ignore::WalkBuilder::new(source).parents(false).require_git(false).follow_links(true).build();
    for file in entries.flatten().map(ignore::DirEntry::into_path).filter(|path| path.is_file()) {
        let inner = file.strip_prefix(source).map_err(io::Error::other)?;
        let (bytes, mode) = (fs::read(&file)?, file.metadata()?.permissions().mode());
        let bytes = str::from_utf8(&bytes)
            .map_or(bytes.clone(), |text| session.redactor().text(text).into_inner().into());
        put(session, &target.iter().chain(inner).collect::<PathBuf>(), &bytes, mode | 0o600)?;
    }
    Ok(())
}

/// Written from inside the jail, because an earlier run may have left a link in the file's place.
fn put(session: &Session, path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| session.create_dir_all(folder))?;
    session
        .open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC, (mode & 0o777).into())?
        .write_all(content)
}
