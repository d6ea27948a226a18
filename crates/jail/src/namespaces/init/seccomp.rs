//! The system-call filter. It closes the ways out that namespaces leave open, and shows the observer each
//! call that may write a path or start a program.

use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW as ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_USER_NOTIF, c_long, seccomp_data, sock_filter,
};

use crate::observer::{CALLS, Call, OPEN_TO_WRITE};
use crate::sys;

/// `AUDIT_ARCH_*`. Another ABI numbers its calls differently, so it would walk past every rule.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// Numbers from here up belong to the x32 ABI.
const FOREIGN_NUMBERS: u32 = 0x4000_0000;
const OPEN_TREE_ATTR: c_long = 467;

/// These look absent, so that programs use their fallback for older kernels.
const ABSENT: [c_long; 6] = [
    // Its requests are not system calls, so no filter sees them.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // Keyrings have no namespace, and hold the user's logins.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
];

/// These read the host's kernel or processes, or change mounts in ways that Landlock does not see.
const FORBIDDEN: [c_long; 11] = [
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
    libc::SYS_open_by_handle_at,
    libc::SYS_mount_setattr,
    libc::SYS_open_tree,
    OPEN_TREE_ATTR,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_fsmount,
    libc::SYS_setns,
];

/// The families that a network namespace contains. vsock and Bluetooth, for two, lead out of one.
const SOCKET_FAMILIES: [u32; 4] =
    [libc::AF_UNIX as u32, libc::AF_INET as u32, libc::AF_INET6 as u32, libc::AF_NETLINK as u32];
/// These type into a terminal.
const INJECTING_IOCTLS: [u32; 2] = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];

/// Filters the calling thread and its future children. Returns the observer's descriptor, unless a supervisor
/// of this process has taken the one that a process may have.
pub(super) fn install() -> io::Result<Option<OwnedFd>> {
    match sys::install_filter(&program(SECCOMP_RET_USER_NOTIF), true) {
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => {
            sys::install_filter(&program(ALLOW), false)
        }
        result => result,
    }
}

fn program(observe: u32) -> Vec<sock_filter> {
    let fail = |errno: i32| SECCOMP_RET_ERRNO | errno as u32;
    let mut rules = vec![
        (libc::SYS_ioctl, by_argument(1, BPF_JEQ, &INJECTING_IOCTLS, fail(libc::EPERM), ALLOW)),
        (libc::SYS_socket, by_argument(0, BPF_JEQ, &SOCKET_FAMILIES, ALLOW, fail(libc::EAFNOSUPPORT))),
    ];
    rules.extend(ABSENT.map(|number| (number, vec![give(fail(libc::ENOSYS))])));
    rules.extend(FORBIDDEN.map(|number| (number, vec![give(fail(libc::EPERM))])));
    rules.extend(CALLS.iter().map(|&(number, call)| {
        let rule = match call {
            Call::Open { flags, .. } => by_argument(flags, BPF_JSET, &[OPEN_TO_WRITE.bits()], observe, ALLOW),
            Call::Execute { .. } => by_argument(5, BPF_JEQ, &[sys::UNOBSERVED], ALLOW, observe),

            _ => vec![give(observe)],
        };
        (number, rule)
    }));
    rules.sort_unstable_by_key(|(number, _)| *number);
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        give(SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
        jump(BPF_JGE, FOREIGN_NUMBERS, 0, 1),
        give(fail(libc::ENOSYS)),
    ];
    program.extend(search(&rules));
    program
}

/// A binary search on the call's number. The kernel runs the filter once for every number when it installs it.
fn search(rules: &[(c_long, Vec<sock_filter>)]) -> Vec<sock_filter> {
    let skip = |code: &[sock_filter]| u8::try_from(code.len()).expect("half of the filter fits one jump");
    if rules.len() > 8 {
        let (low, high) = rules.split_at(rules.len() / 2);
        let low = search(low);
        return [vec![jump(BPF_JGE, high[0].0 as u32, skip(&low), 0)], low, search(high)].concat();
    }
    let test = |(number, rule): &(c_long, Vec<_>)| {
        [&[jump(BPF_JEQ, *number as u32, 0, skip(rule))], &rule[..]].concat()
    };
    rules.iter().flat_map(test).chain([give(ALLOW)]).collect()
}

/// Tests the low half of an argument, which is all that the kernel reads of an `int`.
fn by_argument(index: usize, test: u32, values: &[u32], matched: u32, otherwise: u32) -> Vec<sock_filter> {
    let tests =
        values.iter().enumerate().map(|(done, &value)| jump(test, value, (values.len() - done) as u8, 0));
    let argument = load(offset_of!(seccomp_data, args) + 8 * index);
    [argument].into_iter().chain(tests).chain([give(otherwise), give(matched)]).collect()
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_true, jf: if_false, k: value }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}
