//! The jail's network namespace: a loopback interface and no route.

use std::fs::File;
use std::io;

use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::error::{During, Step};
use crate::{Error, sys};

/// This is the slowest step of a start, so it runs on a thread beside the mounts.
pub(super) fn create() -> Result<File, Error> {
    sys::unshare_network().during(Step::Namespaces)?;
    let any = socket(AddressFamily::INET, SocketType::DGRAM).during(Step::Init)?;
    sys::raise_loopback(any.as_fd()).during(Step::Privilege)?;
    File::open("/proc/thread-self/ns/net").during(Step::Init)
}

pub(super) fn enter(namespace: &File) -> Result<(), Error> {
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).during(Step::Namespaces)
}

/// A socket stays in the namespace where it was made, whoever holds it.
pub(super) fn socket(family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
    Ok(socket_with(family, kind, SocketFlags::CLOEXEC, None)?)
}
