//! Runs one shell command on the floor, in the current workspace.
//!
//! `cargo run --example jail -- 'touch ../outside'`

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use coldframe::{Options, Policy, Session, Shell, Workspace};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let command = std::env::args().nth(1).ok_or("give a shell command")?;
    let session = Session::start(&Workspace::open(None)?, Policy::default(), Options::default())?;
    let shell = Shell { command, timeout: Duration::from_secs(60), background: false };
    let ran = session.run(&shell, &AtomicBool::new(false))?;
    println!("{}\n{:?}", ran.output.trim_end(), ran.end);
    for refusal in ran.refusals.into_iter().chain(session.close()) {
        println!("{refusal}");
    }
    Ok(())
}
