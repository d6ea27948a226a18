//! Process 1 of a jail. When it ends, the kernel kills everything else inside.
//!
//! It is a copy of the caller, secrets and all, so it makes itself unreadable before any command exists.

mod bounds;
mod covers;
mod landlock;
mod launcher;
mod mounts;
mod network;
mod overlay;
mod seccomp;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{
    DumpableBehavior, Gid, Pid, Signal, Uid, kill_process_group, set_dumpable_behavior, setsid,
};

use self::bounds::Limits;
use self::covers::Covers;
pub(crate) use self::covers::is_absence;
use self::launcher::Launcher;
use crate::error::{During, Step};
use crate::wire::{Answer, Channel, Privileged};
use crate::{Enforcement, Error, Kernel, Plan, sys};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Identity {
    pub(crate) user: Uid,
    pub(crate) group: Gid,
}

pub(crate) fn run(plan: &Plan, kernel: Kernel, identity: Identity, privileged: &Channel, confined: &Channel) {
    let report = |error| confined.send(&Err::<Enforcement, Error>(error), &[]);
    let serve = || {
        enter(identity)?;
        let limits = Limits::new(plan.bounds, identity);
        let (network, built) =
            sys::join(network::create, || mounts::build(plan, identity, privileged)).during(Step::Init)?;
        let (terms, mut covers, openings) = built?;
        network::enter(&network?)?;
        let launch = || {
            match Launcher::confine(&terms, kernel, &limits, openings, confined) {
                Ok(launcher) => launcher.serve(),
                Err(error) => drop(report(error)),
            }
            confined.hang_up();
            limits.leave();
        };
        let attend = || {
            let _ = serve_privileged(privileged, &mut covers, &limits);
            kill_everything();
        };
        sys::join(launch, attend).during(Step::Init)
    };
    if let Err(error) = serve() {
        let _ = report(error);
    }
}

/// Takes the caller's own user and group in the new namespace, and shuts the door behind.
fn enter(identity: Identity) -> Result<(), Error> {
    setsid().during(Step::Init)?;
    set_dumpable_behavior(DumpableBehavior::Dumpable).during(Step::Init)?;
    let (user, group) = (identity.user.as_raw(), identity.group.as_raw());
    for (file, content) in [
        ("/proc/self/setgroups", "deny".into()),
        ("/proc/self/uid_map", format!("{user} {user} 1")),
        ("/proc/self/gid_map", format!("{group} {group} 1")),
        // This namespace's own count. A nested one would copy the mounts, and miss any cover added later.
        ("/proc/sys/user/max_user_namespaces", "0".into()),
    ] {
        fs::write(file, content).during(Step::Privilege)?;
    }
    erase_command_line().during(Step::Init)?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable).during(Step::Init)
}

/// Anyone may read a process's arguments, and the caller's can hold a task's text.
fn erase_command_line() -> io::Result<()> {
    const ARGUMENTS_FIELD: usize = 45;
    let status = fs::read("/proc/self/stat")?;
    let after_name = String::from_utf8_lossy(status.rsplit(|&byte| byte == b')').next().unwrap_or_default());
    let mut addresses =
        after_name.split_whitespace().skip(ARGUMENTS_FIELD).map_while(|field| field.parse().ok());
    let (start, end): (u64, u64) =
        addresses.next().zip(addresses.next()).ok_or(io::ErrorKind::InvalidData)?;
    File::options().write(true).open("/proc/self/mem")?.write_all_at(&vec![0; (end - start) as usize], start)
}

/// Returns when the caller hangs up or dies.
fn serve_privileged(channel: &Channel, covers: &mut Covers, limits: &Limits) -> io::Result<()> {
    loop {
        let asked =
            poll(&mut [PollFd::from_borrowed_fd(channel.as_fd(), PollFlags::IN)], limits.patrol_interval());
        if asked == Ok(0) {
            limits.patrol();
            continue;
        }
        channel.answer(match channel.receive()?.0 {
            Privileged::Cover(list) => {
                list.iter().try_for_each(|cover| covers.apply(cover)).map(|()| Answer::default())
            }
            Privileged::Socket { family, kind } => {
                network::socket(AddressFamily::from_raw(family), SocketType::from_raw(kind)).map(Answer::from)
            }
        })?;
    }
}

/// Group 1 is how `kill(-1)` is spelt: every process of this namespace but init.
fn kill_everything() {
    let _ = kill_process_group(Pid::INIT, Signal::KILL);
}

/// Every process in the jail but init.
fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|pid| !pid.is_init())
}
