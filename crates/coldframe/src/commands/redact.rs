//! `coldframe redact`.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::Context;
use coldframe_floor::redact::Redactor;
use coldframe_guard::secrets;
use coldframe_hostfs::workspace::Workspace;
use sha2::{Digest, Sha256};

const CHUNK: usize = 32 << 10;
const PAGE: usize = 4096;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    // A filter also runs where there can be no workspace, such as in the home folder.
    let workspace = Workspace::open(None).ok();
    let folders: Vec<_> = workspace.iter().map(Workspace::root).chain([Path::new(".")]).collect();
    // Whoever is sent the output does not have this, and so cannot test guesses against the tags.
    let salt = Sha256::digest(fs::read("/etc/machine-id").unwrap_or_default()).into();
    let redactor = Redactor::new(secrets::known_values(env::vars_os(), &folders)).salted(salt);
    match copy(&redactor, io::stdin().lock(), io::stdout().lock()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        outcome => outcome.context("cannot copy standard input to standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}

fn copy(redactor: &Redactor, mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    let (mut stream, mut space, mut settled) = (redactor.stream(), vec![0; CHUNK + 2 * PAGE], Vec::new());
    // AMD processors copy five times slower to a place just past the source's own in its page, as allocators pick.
    let mid_page = space.as_ptr().align_offset(PAGE) + PAGE / 2;
    let chunk = &mut space[mid_page..][..CHUNK];
    while let len @ 1.. = input.read(chunk)? {
        stream.push(&chunk[..len], &mut settled);
        output.write_all(&settled)?;
        output.flush()?;
        settled.clear();
    }
    stream.finish(&mut settled);
    output.write_all(&settled)?;
    output.flush()
}
