//! coldframe's kernel jail: namespaces, mounts, Landlock and seccomp.
//!
//! [`Frame::raise`] forks an init process into new namespaces. Init builds the file tree that a [`Plan`]
//! describes and then serves two channels: its first thread keeps the privilege to add mounts, and a second,
//! fully confined, starts commands and opens files. In the caller, a thread tells a [`Watcher`] which writes
//! the kernel refuses. This crate knows no policy, secret or refusal.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("FLOOR_UNAVAILABLE: the floor needs Linux on x86-64 or ARM64");

mod attach;
mod cgroup;
mod error;
mod frame;
mod handle;
mod init;
mod kernel;
mod observer;
mod plan;
mod process;
mod standby;
#[expect(unsafe_code, reason = "the one module that calls the kernel directly")]
mod sys;
#[cfg(test)]
mod tests;
mod wire;

pub use error::Error;
pub use frame::Frame;
pub use handle::{Enforcement, Jail, Limiter};
pub use kernel::Kernel;
pub use observer::{Execution, Tree, Watcher};
pub use plan::{Bounds, Cover, Mount, Plan, Source, Terms};
pub use process::Process;
pub use standby::Standby;
