//! The refusal for a changed oracle, whose next action puts the original back.

use std::io::{self, Write};
use std::path::Path;

use coldframe_broker::session::Session;
use coldframe_floor::refusal::{Level, Next, Refusal, Token, quote};
use rustix::fs::OFlags;

use crate::Error;
use crate::change::{Edit, Mode};

/// Where, in the jail, the originals of weakened oracles are put for the agent to copy back.
const ORIGINALS: &str = "/tmp/coldframe-originals";

/// The refusal's next action applies `repairs` to the workspace.
pub(crate) fn oracle_changed(session: &Session, how: &str, repairs: &[Edit]) -> Result<Refusal, Error> {
    let steps = repairs.iter().map(|Edit { path, file }| {
        let target = quote(&Path::new(".").join(path).to_string_lossy());
        let Some(file) = file else { return Ok(format!("rm -f {target}")) };
        if file.mode == Mode::Symlink {
            return Ok(format!("ln -sfn -- {} {target}", quote(&file.text())));
        }
        let original = Path::new(ORIGINALS).join(path);
        session.create_dir_all(original.parent().unwrap_or(&original))?;
        session
            .open(&original, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC, 0o644.into())?
            .write_all(&file.bytes)?;
        let mode = if file.mode == Mode::Executable { 755 } else { 644 };
        Ok(format!("install -D -m {mode} {} {target}", quote(&original.to_string_lossy())))
    });
    let run = steps.collect::<io::Result<Vec<_>>>()?.join(" && ");
    let paths: Vec<_> = repairs.iter().map(|edit| edit.path.to_string_lossy()).collect();
    let say = "Put the original back, add your own tests to it again, and fix the code. If it has to change, say why with ask or give_up.";
    Ok(Refusal::new(
        Token::OracleChanged,
        format!("{}: {how}", paths.join(", ")),
        Level::Floor,
        Next::agent(say, run),
    ))
}
