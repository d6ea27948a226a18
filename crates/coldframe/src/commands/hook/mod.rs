//! `coldframe hook`: one of an agent's hooks. Under `wrap` it asks the coldframe outside the jail; on its own it
//! only advises.

mod advise;
mod event;
mod shell;

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use coldframe_broker::control;
use serde_json::Value;

pub(crate) use self::advise::Adviser;
pub(crate) use self::event::{Call, Event, Kind};
use super::wrap::Client;

/// The name of the control call.
pub(crate) const CALL: &str = "hook";

#[derive(Debug, clap::Args)]
pub struct Args {
    client: Client,
}

/// A failure never exits 2, which clients take for a denial.
pub fn run(Args { client }: Args) -> Result<ExitCode> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let input: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .context("a hook takes the client's event, as JSON, on standard input")?;
    let Some(event) = Event::parse(&input) else { return Ok(ExitCode::SUCCESS) };
    let reason = match &event {
        _ if control::inside() => control::call(CALL, serde_json::to_value(&event)?)
            .ok()
            .and_then(|it| Some(it.as_str()?.to_owned())),
        Event::Before { call, directory } => {
            advise::refusal(call, directory.as_deref())?.map(|refusal| refusal.to_string())
        }
        _ => None,
    };
    if let Some(reason) = reason {
        let _closed = writeln!(io::stdout(), "{}", event.answer(client, &input["hook_event_name"], &reason));
    }
    Ok(ExitCode::SUCCESS)
}
