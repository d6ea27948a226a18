//! `coldframe hook`: one of an agent's hooks.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use coldframe_agents::{Client, hook};

#[derive(Debug, clap::Args)]
pub struct Args {
    client: Client,
}

/// A failure never exits 2, which clients take for a denial.
pub fn run(Args { client }: Args) -> Result<ExitCode> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let input = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .context("a hook takes the client's event, as JSON, on standard input")?;
    if let Some(answer) = hook::answer(client, &input)? {
        let _closed = writeln!(io::stdout(), "{answer}");
    }
    Ok(ExitCode::SUCCESS)
}
