//! The jail's network namespace: a loopback interface and no route.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType, listen, socket_with, sockopt};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::error::{During, Step};
use crate::{Error, sys};

/// This is the slowest step of a start, so it runs on a thread beside the mounts.
pub(super) fn create() -> Result<File, Error> {
    sys::unshare_network().during(Step::Namespaces)?;
    let any =
        socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None).during(Step::Init)?;
    sys::raise_loopback(any.as_fd()).during(Step::Privilege)?;
    File::open("/proc/thread-self/ns/net").during(Step::Init)
}

pub(super) fn enter(namespace: &File) -> Result<(), Error> {
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).during(Step::Namespaces)
}

/// A socket stays in the namespace where it was made, whoever holds it.
pub(super) fn socket(stream: bool, address: SocketAddr, bind: bool) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if stream { SocketType::STREAM } else { SocketType::DGRAM };
    let socket = socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
    if bind {
        sockopt::set_socket_reuseaddr(&socket, stream)?;
        rustix::net::bind(&socket, &address)?;
    }
    if bind && stream {
        listen(&socket, libc::SOMAXCONN)?;
    }
    Ok(socket)
}
