//! The jail's resolver. It forwards nothing, so a name is no channel to the outside.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;

use coldframe_floor::address::HostName;

use super::egress::Egress;
use super::{dns, listeners};

/// Answers queries until the socket is shut down.
pub(super) fn serve(socket: &UdpSocket, egress: &Arc<Egress>) {
    let mut packet = [0; 1500];
    loop {
        match rustix::net::recvfrom(socket, &mut packet[..], rustix::net::RecvFlags::empty()) {
            Ok((length, _, Some(client))) => {
                if let Some(reply) = dns::reply(&packet[..length], |name| look_up(egress, name)) {
                    // The client may have gone.
                    let _ = rustix::net::sendto(socket, &reply, rustix::net::SendFlags::empty(), &client);
                }
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Ok((_, _, None)) | Err(_) => return,
        }
    }
}

fn look_up(egress: &Arc<Egress>, name: &HostName) -> Option<Ipv4Addr> {
    if name.is_localhost() {
        return Some(Ipv4Addr::LOCALHOST);
    }
    egress.jail.refresh_grants();
    let ports = egress.usual_ports(name).map_err(|refusal| egress.report(refusal)).ok()?;
    // The grant may have come while this command was running.
    egress.authority().ok()?;
    listeners::open_name(egress, name, &ports).ok()
}
