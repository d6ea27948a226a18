//! Tells an install of a declared package from an edit among the installed ones.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use coldframe_hostfs::nofollow;
use rustix::fs::OFlags;
use sha2::{Digest, Sha256};

use super::{Mentions, changed_at, plain};

/// npm, pnpm and Yarn each write one of these into `node_modules` as they end.
const NODE_RECEIPTS: [&str; 5] = [
    ".package-lock.json",
    ".modules.yaml",
    ".pnpm-workspace-state-v1.json",
    ".yarn-integrity",
    ".yarn-state.yml",
];
/// Larger files are taken on trust, since hashing a machine-learning library takes longer than most suites.
const LARGEST_HASHED: u64 = 1 << 20;
/// For what a package manager writes in the same breath as its receipt.
const GRACE: Duration = Duration::from_millis(10);

pub(super) fn holds_packages(folder: &Path) -> bool {
    ["node_modules", "site-packages"].iter().any(|name| folder.ends_with(name))
        || folder.join("pyvenv.cfg").exists()
}

pub(super) struct Packages<'a> {
    began: SystemTime,
    declared: String,
    mentions: &'a Mentions,
    /// For each virtual environment, each file that a wheel installed, with its distribution and its hash.
    records: HashMap<PathBuf, HashMap<PathBuf, (String, String)>>,
}

impl<'a> Packages<'a> {
    pub fn new(began: SystemTime, declared: &str, mentions: &'a Mentions) -> Self {
        Self { began, declared: plain(declared), mentions, records: HashMap::new() }
    }

    /// Whether an install explains `file`. `None` if it is not among any installed packages.
    pub fn accounts_for(&mut self, file: &Path, written: SystemTime) -> Option<bool> {
        if let Some(environment) = file.ancestors().skip(1).find(|folder| folder.join("pyvenv.cfg").exists())
        {
            return Some(self.by_python(environment, file));
        }
        if let Some(unpacked) =
            file.ancestors().find(|it| it.ancestors().nth(2).is_some_and(|it| it.ends_with("registry/src")))
        {
            return Some(is_before(written, &unpacked.join(".cargo-ok")));
        }
        self.by_node(file, written)
    }

    /// One that nothing declares is a mere tool, unless the change uses it.
    fn may_have(&self, package: &str, module: &Path) -> bool {
        self.declared.contains(&plain(package)) || !self.mentions.name(module)
    }

    fn by_node(&self, file: &Path, written: SystemTime) -> Option<bool> {
        let mut folders = file.ancestors().skip(1).filter(|folder| folder.ends_with("node_modules"));
        let innermost = folders.next()?;
        let mut parts = file.strip_prefix(innermost).ok()?.iter().map(|part| part.to_string_lossy());
        let first = parts.next()?;
        if first.starts_with('.') && first != ".bin" {
            return NODE_RECEIPTS.contains(&&*first).then_some(true);
        }
        let name = if first.starts_with('@') { format!("{first}/{}", parts.next()?) } else { first.into() };
        let package = innermost.join(&name);
        // An install writes a whole package, and an edit leaves its manifest as it was.
        let is_whole = name == ".bin" && file.is_symlink()
            || package.is_symlink()
            || package.join("package.json").symlink_metadata().is_ok_and(|it| changed_at(&it) >= self.began);
        let outermost = folders.last().unwrap_or(innermost);
        let is_receipted = NODE_RECEIPTS.iter().any(|receipt| is_before(written, &outermost.join(receipt)));
        let is_shim = name == ".bin" && outermost.join(NODE_RECEIPTS[1]).exists();
        Some((is_whole || is_shim) && is_receipted && self.may_have(&name, &package))
    }

    fn by_python(&mut self, environment: &Path, file: &Path) -> bool {
        let listed =
            self.records.entry(environment.into()).or_insert_with(|| records(environment)).get(file).cloned();
        let Some((distribution, hash)) = listed else {
            // What a new environment is made of: its settings, and links to or copies of the interpreter.
            let is_library = file.iter().any(|part| part == "site-packages");
            let is_script = file.parent().is_some_and(|it| it.ends_with("bin")) && !file.is_symlink();
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_program = || read(file, 4).is_some_and(|start| start == b"\x7fELF");
            return if is_library {
                name.starts_with("_virtualenv.")
            } else {
                !is_script || name.contains("activate") || is_program()
            };
        };
        let is_intact = hash.strip_prefix("sha256=").is_none_or(|hash| {
            read(file, LARGEST_HASHED).is_some_and(|bytes| {
                bytes.len() as u64 == LARGEST_HASHED
                    || BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)) == hash
            })
        });
        let module = file.iter().skip_while(|part| *part != "site-packages").nth(1).unwrap_or_default();
        is_intact && self.may_have(&distribution, module.as_ref())
    }
}

fn is_before(written: SystemTime, receipt: &Path) -> bool {
    receipt.symlink_metadata().is_ok_and(|found| written <= changed_at(&found) + GRACE)
}

/// An agent wrote these folders, so a name may be a pipe or a link.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let folder = nofollow::open(&path.parent()?.canonicalize().ok()?, OFlags::PATH).ok()?;
    let ((file, _), mut bytes) = (nofollow::open_file(folder, path.file_name()?).ok()??, Vec::new());
    file.take(limit).read_to_end(&mut bytes).ok().map(|_| bytes)
}

fn records(environment: &Path) -> HashMap<PathBuf, (String, String)> {
    let entries =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = HashMap::new();
    for site in entries(environment.join("lib")).map(|python| python.join("site-packages")) {
        for info in entries(site.clone()).filter(|path| path.extension().is_some_and(|it| it == "dist-info"))
        {
            let name = info.file_name().unwrap_or_default().to_string_lossy();
            let record = read(&info.join("RECORD"), 16 << 20).unwrap_or_default();
            for line in String::from_utf8_lossy(&record).lines() {
                if let [_size, hash, path] = line.rsplitn(3, ',').collect::<Vec<_>>()[..] {
                    let distribution = name.split('-').next().unwrap_or_default();
                    files.insert(resolved(&site, path.trim_matches('"')), (distribution.into(), hash.into()));
                }
            }
        }
    }
    files
}

/// A record names a script as `../../../bin/pytest`.
fn resolved(site: &Path, path: &str) -> PathBuf {
    Path::new(path).components().fold(site.into(), |mut whole, part| {
        match part {
            Component::ParentDir => _ = whole.pop(),
            name => whole.push(name),
        }
        whole
    })
}
