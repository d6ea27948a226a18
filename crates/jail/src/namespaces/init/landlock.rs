//! Read-only mounts stop changes to files; Landlock also stops writes to the host's FIFOs,
//! connections to its Unix sockets, signals to its processes, and any change to the mounts.

use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};

use crate::kernel::Kernel;

/// The first version under which a file can move between folders.
const OLDEST_ABI: i32 = 2;
const NEWEST_ABI: i32 = 9;

/// Confines the calling thread and its future children.
pub(super) fn restrict(
    kernel: Kernel,
    writable: &[OwnedFd],
    runtime_dir: &OwnedFd,
) -> Result<(), Box<dyn std::error::Error>> {
    match kernel.landlock_abi {
        0 => return Err("it is missing from this kernel, or switched off".into()),
        abi if abi < OLDEST_ABI => return Err("it is too old: Linux 5.19 or later is needed".into()),
        _ => {}
    }
    let abi = ABI::from(kernel.landlock_abi.min(NEWEST_ABI));
    let handled = AccessFs::from_write(abi);
    // Sockets made inside the jail need no grant, so even one of the host's in the workspace stays shut.
    let granted = handled & !(AccessFs::ResolveUnix | AccessFs::MakeBlock);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let devices = PathBeneath::new(PathFd::new("/dev")?, granted & AccessFs::from_file(abi));
    let mut ruleset = ruleset.create()?.add_rule(devices)?;
    if kernel.guards_unix_sockets() {
        ruleset = ruleset.add_rule(PathBeneath::new(runtime_dir, AccessFs::ResolveUnix))?;
    }
    for tree in writable {
        ruleset = ruleset.add_rule(PathBeneath::new(tree, granted))?;
    }
    ruleset.restrict_self()?;
    Ok(())
}
