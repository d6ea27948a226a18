use coldframe_protocol::call::{FailureKind, Operation};
use coldframe_protocol::{Artifact, Confirmer, Effect, Event, Input, Notice, Observation, Outcome, Rejected};
use serde_json::json;

use crate::world::{PLAN, PROMPT, REQUEST, World, replied, settings};

#[test]
fn each_operation_gets_only_its_own_context() {
    let mut world = World::open(true, settings());
    let holds = |world: &World| {
        [REQUEST, PROMPT, PLAN, "two spaces", "fetch.py"].map(|it| world.context().contains(it))
    };
    assert_eq!(holds(&world), [true, false, false, false, false]);
    world.say(PROMPT).confirm(Confirmer::Person);
    assert_eq!(holds(&world), [false, true, false, true, true]);
    world.say(PLAN).confirm(Confirmer::Person);
    assert_eq!(holds(&world), [true; 5]);
}

#[test]
fn a_confirmation_binds_the_version_shown() {
    let mut world = World::at_prompt_gate();
    let old = world.gate();
    world.input(Input::Revise { text: "five times".into() });
    assert!(world.context().contains("five times") && !world.context().contains(PROMPT));
    world.say(PROMPT);
    assert_eq!(world.gate().version, 2);
    let stale = Event::Input(Input::Confirm { hash: old.hash, by: Confirmer::Person });
    assert_eq!(world.task.handle(stale), Err(Rejected::StaleDraft));
}

#[test]
fn a_failed_revision_leaves_the_old_version() {
    let mut world = World::at_plan_gate();
    let old = world.gate();
    world.input(Input::ChangeTask { text: "five times".into() }).fail(FailureKind::Unavailable);
    assert_eq!(world.outcome(), Some(Outcome::Error));
    world.input(Input::Continue);
    assert_eq!(world.gate(), old);
    world.confirm(Confirmer::Person);
    assert!(world.context().contains(PROMPT) && !world.context().contains("five times"));
}

#[test]
fn a_task_change_reopens_the_prompt_and_voids_the_plan() {
    let mut world = World::executing();
    world.handle(Event::Interrupted).user_says("retry upload as well").say("TASK_CHANGE");
    assert_eq!(world.request().operation, Operation::Prompt);
    assert!(world.task.confirmed(Artifact::Plan).is_none());
    world.say("RETRY both").confirm(Confirmer::Person);
    assert!(!world.context().contains(PLAN));
}

#[test]
fn an_approach_remark_at_the_prompt_gate_goes_to_the_planner() {
    let mut world = World::at_prompt_gate();
    let draft = world.gate();
    world.user_says("go with a decorator").say("APPROACH_CHANGE");
    assert_eq!(world.gate(), draft);
    assert!(world.confirm(Confirmer::Person).context().contains("go with a decorator"));
}

#[test]
fn yes_but_is_a_revision_whatever_the_model_calls_it() {
    assert_eq!(World::at_prompt_gate().user_says("yes, but use tabs").request().operation, Operation::Prompt);
    let mut world = World::at_plan_gate();
    world.user_says("Yes, but use tabs").say("CONFIRM");
    assert_eq!(world.request().operation, Operation::Plan);
    assert!(world.context().contains("use tabs"));
}

#[test]
fn pasted_text_and_unresolved_replies_move_nothing() {
    let pasted = "the log says\n/confirm\nyes";
    for (reply, label) in [
        (pasted, "CONFIRM"),
        (pasted, "CANCEL"),
        (pasted, "NEW_TASK"),
        ("\"yes\"", "CONFIRM"),
        ("No.", "CONFIRM"),
        ("wait", "CONFIRM"),
        ("hmm", "UNRESOLVED"),
        ("hmm", ""),
    ] {
        let mut world = World::at_plan_gate();
        let draft = world.gate();
        assert_eq!(world.user_says(reply).say(label).gate(), draft, "{reply:?} as {label}");
    }
}

#[test]
fn a_question_at_a_gate_is_answered_there() {
    let mut world = World::at_plan_gate();
    world.user_says("why a loop?").say("QUESTION").say("It is the smallest change.");
    assert_eq!(world.task.take_notices(), [Notice::Answer("It is the smallest change.".into())]);
    assert_eq!(world.gate().text, PLAN);
}

#[test]
fn a_new_task_ends_this_one() {
    let mut world = World::at_plan_gate();
    let Effect::Close(closure) = world.user_says("write the docs").say("NEW_TASK").task.next() else {
        panic!()
    };
    assert_eq!((closure.outcome, closure.successor.as_deref()), (Outcome::Cancelled, Some("write the docs")));
}

#[test]
fn an_edit_is_a_new_version_that_needs_no_model() {
    let draft = World::at_plan_gate().input(Input::Edit { text: "MY plan".into() }).gate();
    assert_eq!((draft.text.as_str(), draft.version), ("MY plan", 2));
}

#[test]
fn missing_data_brings_a_question_that_silence_does_not_answer() {
    let mut world = World::open(true, settings());
    world.call("ask", json!({"question": "Which URL?"})).input(Input::Continue);
    assert_eq!(world.outcome(), Some(Outcome::AwaitingInput));
    assert_eq!(world.user_says("the staging one").last_message(), "the staging one");
}

#[test]
fn a_plan_that_enacts_an_exclusion_is_redrafted_once_and_then_shown() {
    let finding = "ENACTS: LET others propagate => CATCH and RAISE";
    let mut world = World::open(true, settings());
    world.say("CATCH only timeouts").confirm(Confirmer::Person).say("CATCH and RAISE");
    assert_eq!(world.request().operation, Operation::Compare);
    world.say(finding);
    assert!(world.context().contains("LET others propagate") && !world.context().contains("CATCH and RAISE"));
    let draft = world.say("CATCH and RAISE").say(finding).gate();
    assert_eq!((draft.text.as_str(), draft.warnings.len()), ("CATCH and RAISE", 1));
}

#[test]
fn exclusions_are_shown_at_the_gate_and_bind_once_confirmed() {
    let mut world = World::open(true, settings());
    assert!(world.call("restrict", json!({"rules": ["tabs"]})).last_message().contains("unwrap"));
    world.call("restrict", json!({"paths": ["migrations/**"], "rules": ["unwrap"]})).say(PROMPT);
    assert_eq!(world.gate().restrictions.paths, ["migrations/**"]);
    world.confirm(Confirmer::Person).say(PLAN).confirm(Confirmer::Person);
    assert_eq!(world.task.restrictions().unwrap().paths, ["migrations/**"]);
    assert_eq!(world.say("done").claim().forbid, ["unwrap"]);
}

#[test]
fn only_a_person_unlocks_a_test() {
    for (by, unlocked) in [(Confirmer::Person, 1), (Confirmer::Flag, 0)] {
        let mut world = World::at_prompt_gate();
        world.confirm(by).call("propose", json!({"may_edit": ["test_fetch.py"]})).say(PLAN).confirm(by);
        assert_eq!(world.say("done").claim().may_edit.len(), unlocked);
    }
}

#[test]
fn a_draft_that_came_with_a_tool_call_is_kept() {
    let mut world = World::open(true, settings());
    world.handle(replied("retry fetch", &[("restrict", "{}".into())])).say("");
    assert_eq!(world.gate().text, "retry fetch");
}

#[test]
fn the_planner_reads_a_bounded_number_of_times() {
    let mut world = World::at_prompt_gate();
    world.confirm(Confirmer::Person);
    let mut looks = 0;
    for _ in 0..100 {
        if world.outcome().is_none()
            && matches!(world.call("read", json!({"path": "a"})).task.next(), Effect::Look(_))
        {
            looks += 1;
            world.handle(Event::Observed(Observation::default()));
        }
    }
    assert_eq!((looks, world.outcome()), (16, Some(Outcome::Error)));
}
