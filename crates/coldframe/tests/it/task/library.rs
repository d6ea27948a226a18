//! A task driven from another program.

use std::sync::atomic::AtomicBool;

use coldframe::call::{Failure, Reply, Request, ToolCall, Turn};
use coldframe::{
    Answer, Driver, FrontEnd, Layer, Model, Outcome, Progress, Redacted, Setup, Step, Update, Wait, Workspace,
};
use coldframe_testkit::{Run, World};

use super::support::{PROMPT, project};

struct Absent;

impl FrontEnd for Absent {
    fn show(&mut self, _: &Update) {}

    fn answer(&mut self, _: &Wait) -> Option<Answer> {
        None
    }
}

#[test]
fn a_secret_in_the_given_environment_is_redacted_from_the_first_record_on() {
    const SECRET: &str = "made-up-7f3a9c1e5b2d";
    let world = project();
    let reply = serde_json::json!({"operation": "prompt", "text": PROMPT});
    let model =
        format!("script:{}", world.write(world.sibling().join("script.jsonl"), reply.to_string()).display());
    let workspace = Workspace::with_home(&world.workspace(), &world.home()).unwrap();
    let mut setup = Setup::new(workspace, Layer { model: Some(model), ..Layer::default() });
    setup.jail.host_environment = Some(vec![("DEPLOY_TOKEN".into(), SECRET.into())]);
    Driver::start(setup, &format!("stop printing {SECRET}"), &mut Absent).unwrap().drive(&mut Absent);
    let journal = world.sh("find ~ -name journal.jsonl -exec cat {} +").succeeds();
    assert!(journal.contains("[REDACTED:DEPLOY_TOKEN:") && !journal.contains(SECRET), "{journal}");
}

/// Sees the answer fail, mends it and finishes.
struct Mender;

impl Model for Mender {
    fn complete(
        &mut self,
        request: &Redacted<Request>,
        _: &mut dyn FnMut(Progress),
        _: &AtomicBool,
    ) -> Result<Reply, Failure> {
        let (name, arguments) = [
            ("red", r#"{"command": "grep -q 42 answer"}"#),
            ("write", r#"{"path": "answer", "content": "42"}"#),
            ("finish", r#"{"summary": "Mended."}"#),
        ][request.index as usize];
        let call = ToolCall { id: name.into(), name: name.into(), arguments: arguments.into() };
        Ok(Reply { turn: Turn { calls: vec![call], ..Turn::default() }, ..Reply::default() })
    }
}

fn unreviewed(world: &World) -> Setup {
    let (check, system1) = (Some("grep -q 42 answer".into()), Some("off".into()));
    let workspace = Workspace::with_home(&world.workspace(), &world.home()).unwrap();
    let mut setup =
        Setup::new(workspace, Layer { check, system1, no_review: Some(true), ..Layer::default() });
    setup.jail.host_environment = Some(vec![("PATH".into(), "/usr/bin:/bin".into())]);
    setup
}

#[test]
fn a_stepped_task_can_be_left_and_then_driven_by_a_programs_own_model() {
    let world = project();
    world.write("answer", "41");
    let mut setup = unreviewed(&world);
    setup.stepped = true;
    let mut step = Driver::start(setup, "make it 42", &mut Absent).unwrap().step(&mut Absent);
    let left = loop {
        step = match step {
            Step::NeedsReply(pending) if pending.request().index == 2 => pending.interrupt(&mut Absent),
            Step::NeedsReply(pending) => {
                let reply = Mender.complete(pending.request(), &mut drop, &false.into()).unwrap();
                pending.reply(reply, &mut Absent)
            }
            Step::Ended(result) => break result,
            _ => unreachable!(),
        };
    };
    assert_eq!((left.outcome, left.spent.steps, &*world.read("answer")), (Outcome::Interrupted, 2, "42"));

    let mut setup = unreviewed(&world);
    setup.model = Some(Box::new(Mender));
    let mut driver = Driver::resume(setup, Some(&left.id), &mut Absent).unwrap();
    driver.carry_on().unwrap();
    assert_eq!(driver.drive(&mut Absent).outcome, Outcome::Verified);
    assert!(world.coldframe(["replay"]).succeeds().contains("it is verified"));
}
