//! Drives a task in the current workspace, confirming any draft that asks for no special leave.
//!
//! `cargo run --example task -- anthropic:MODEL 'fix the failing test'`

use std::process::ExitCode;

use coldframe::{Answer, Confirmer, Driver, FrontEnd, Input, Layer, Setup, Update, Wait, Workspace};

struct Reviewer;

impl FrontEnd for Reviewer {
    fn show(&mut self, update: &Update) {
        match update {
            Update::Gate(gate) => println!("{}: {:?}", gate.draft.artifact, gate.draft.text),
            Update::Refusal(refusal) => println!("{refusal}"),
            _ => {}
        }
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        match wait {
            Wait::Gate(draft) if draft.proposal == Default::default() => {
                Some(Answer::Input(Input::Confirm { hash: draft.hash.clone(), by: Confirmer::Flag }))
            }
            // Anything else waits for `coldframe resume`.
            _ => None,
        }
    }
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (model, request) = arguments.next().zip(arguments.next()).ok_or("give a model and a task")?;
    let setup = Setup::new(Workspace::open(None)?, Layer { model: Some(model), ..Layer::default() });
    let result = Driver::start(setup, &request, &mut Reviewer)?.drive(&mut Reviewer);
    println!("{}: {:?}", result.outcome, result.changed);
    Ok(result.outcome.exit_code().into())
}
