//! The jail's network namespace: a loopback interface and no route.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use crate::error::{During, Step};
use crate::{Error, sys};

pub(super) fn bring_up_loopback() -> Result<(), Error> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM).during(Step::Init)?;
    sys::bring_up_loopback(socket.as_fd()).during(Step::Privilege)
}

/// A socket stays in the namespace where it was made, whoever holds it.
pub(super) fn socket(family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
    let socket = socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
    if kind == SocketType::STREAM {
        // Loopback has no congestion, and a host's BBR would set a timer for every burst. Every kernel has Reno.
        let _ = sockopt::set_tcp_congestion(&socket, "reno");
    }
    Ok(socket)
}
