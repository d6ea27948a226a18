//! The jail's network, for the relay and the gateway.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use coldframe_jail::Jail;
use rustix::net::{AddressFamily, SocketType};

use super::layout;
use crate::policy::{SharedPolicy, refresh_hosts};
use crate::relay::{AskHost, JailNet};
use crate::workspace::Workspace;

const BACKLOG: i32 = 1024;

pub(super) struct Net {
    pub(super) jail: Arc<Jail>,
    pub(super) workspace: Workspace,
    pub(super) policy: SharedPolicy,
}

impl JailNet for Net {
    fn socket(&self, family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
        self.jail.socket(family, kind)
    }

    fn put_file(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        layout::shelve(&self.jail, path, content)
    }

    fn refresh_grants(&self) {
        refresh_hosts(&self.workspace, &self.policy);
    }
}

/// An attached command has the terminal in raw mode, so the question takes it back first.
pub(super) fn ask_over(jail: &Arc<Jail>, ask: AskHost) -> AskHost {
    let jail = jail.clone();
    Arc::new(move |host| jail.with_terminal(|| ask(host)))
}

pub(super) fn listen(jail: &Jail, address: SocketAddr) -> io::Result<TcpListener> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = jail.socket(family, SocketType::STREAM)?;
    rustix::net::bind(&socket, &address)?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}
