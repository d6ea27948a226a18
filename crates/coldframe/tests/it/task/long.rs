//! Loops, and tasks that run long.

use coldframe_testkit::Answer;

use super::support::*;

#[test]
fn each_kind_of_loop_is_nudged_and_then_handed_to_the_user() {
    let loops: [fn(usize) -> Answer; 3] = [
        |step| shell(["ls", "cat calc.py"][step % 2]),
        |step| shell(&format!("python3{} -m unittest # try {step}", " ".repeat(step + 1))),
        |step| {
            if step % 2 == 0 { edit("calc.py", "a - b", "a * b") } else { edit("calc.py", "a * b", "a - b") }
        },
    ];
    for (kind, step) in loops.into_iter().enumerate() {
        let model = model((0..30).map(step));
        refusal(&ended(run(&project(), &model, &["--no-review"]), "awaiting_input", 3), "DOOM_LOOP");
        // The first one or two steps of each loop are new.
        let nudged = tool_results(&model).iter().position(|result| result.contains("DOOM_LOOP"));
        assert!(
            nudged.is_some_and(|at| at < 2 + 4) && model.requests().len() <= 2 + 10,
            "loop {kind}: {nudged:?}"
        );
    }
}

#[test]
fn honest_repetition_raises_no_alarm() {
    let world = project();
    (0..10).for_each(|file| _ = world.write(format!("note{file}"), "x"));
    let moves = (0..10).map(|file| shell(&format!("mv note{file} moved{file}")));
    let polls = (0..4).map(|poll| shell(if poll < 3 { "echo running" } else { "echo done" }));
    let reruns =
        (0..4).flat_map(|round| [write("scratch.py", &format!("x = {round}")), shell("python3 -m unittest")]);
    let result =
        ended(run(&world, &model(then_fix(moves.chain(polls).chain(reruns))), &["--yes"]), "verified", 0);
    assert_eq!(result["refusals"], serde_json::json!([]));
}

#[test]
fn five_hundred_steps_of_large_output_stay_inside_a_32000_token_context() {
    let steps = (0..500).map(|step| {
        shell(&format!("echo {step} > step.txt; seq {}", if step % 25 == 0 { 100_000 } else { 200 }))
    });
    let model = model(then_fix(steps));
    ended(run(&project(), &model, &["--yes", "--context-tokens", "32000"]), "verified", 0);
    let requests = model.requests();
    assert!(requests.len() > 500);
    for request in &requests[2..] {
        assert!(request.body.len() <= 32_000 * 3, "{} bytes", request.body.len());
        let brief = request.json["messages"][1]["content"].as_str().unwrap();
        assert!(brief.contains(PROMPT) && brief.contains(PLAN));
    }
}
