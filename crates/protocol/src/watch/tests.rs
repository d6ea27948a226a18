use super::*;

/// The tree, the action, the observation and whether it failed.
type Call = (String, String, String, bool);

fn call(tree: impl ToString, action: impl ToString, observation: impl ToString, failed: bool) -> Call {
    (tree.to_string(), action.to_string(), observation.to_string(), failed)
}

fn assess(watch: &mut Watch, (tree, action, observation, failed): &Call) -> Assessment {
    watch.step(Step { tree, action, observation, failed: *failed, witnessed: false })
}

/// The steps, counted from 1, of the first nudge and the first hand-over.
fn alarms(steps: usize, script: impl Fn(usize) -> Call) -> [Option<usize>; 2] {
    let mut watch = Watch::default();
    let advice: Vec<_> = (0..steps).map(|n| assess(&mut watch, &script(n)).advice).collect();
    [Advice::Nudge, Advice::HandOver]
        .map(|wanted| advice.iter().position(|&given| given == wanted).map(|n| n + 1))
}

#[test]
fn alternating_two_calls_is_flat_from_the_third() {
    let script = |n: usize| call("t", ["ls", "cat a"][n % 2], ["a b", "hello"][n % 2], false);
    assert_eq!(alarms(20, script), [Some(2 + 4), Some(2 + 8)]);
}

#[test]
fn rewording_a_failing_command_is_flat_whatever_it_echoes_or_times() {
    let wordings =
        ["", "-x", "-q tests", "--lf", "-vv", "tests/test_sum.py", "-k sum", "--tb=short", "-s", "-ra"];
    // A pipe into `tail` hides the failure's status.
    for failed in [true, false] {
        let script = |n: usize| {
            let action = format!("pytest {}", wordings[n]);
            let timings = format!(
                "in 0.{n}3s at 12:00:0{n}\nreal 0m{n}.1s\ntook {n} ms, {n}7ms\n<Sum at 0x7f{n}a3c10>"
            );
            call(
                "t",
                &action,
                format!("+ {action}\nFAILED test_sum\n1 failed {timings} /tmp/x{n}q/log"),
                failed,
            )
        };
        assert_eq!(alarms(10, script), [Some(1 + 4), Some(1 + 8)]);
    }
}

#[test]
fn editing_and_reverting_is_flat_once_both_trees_are_seen() {
    let script = |n: usize| call(n % 2, ["edit a to b", "edit b to a"][n % 2], "edited", false);
    assert_eq!(alarms(20, script), [Some(2 + 4), Some(2 + 8)]);
}

#[test]
fn ordinary_repetition_raises_no_alarm() {
    assert_eq!(alarms(10, |n| call(n, format!("mv f{n} d/"), "exit 0", false)), [None; 2]);
    assert_eq!(alarms(10, |n| call("t", format!("mv build/f{n} build/d/"), "exit 0", false)), [None; 2]);
    assert_eq!(alarms(4, |_| call("t", "cat job.log", "running", false)), [None; 2]);
    assert_eq!(alarms(50, |n| call("t", "cat job.log", format!("{n}% built"), false)), [None; 2]);
    assert_eq!(
        alarms(50, |n| call(n / 2, ["edit", "pytest"][n % 2], ["edited", "1 failed"][n % 2], n % 2 == 1)),
        [None; 2]
    );
}

#[test]
fn endless_silent_commands_are_flat_in_the_end() {
    assert_eq!(
        alarms(40, |n| call("t", format!("true {n}"), "", false)),
        [Some(1 + 16 + 4), Some(1 + 16 + 8)]
    );
}

#[test]
fn one_repeated_call_is_wedged_until_the_user_speaks() {
    let (mut watch, stuck) = (Watch::default(), call("t", "make", "no rule", true));
    let verdicts: Vec<_> = (0..5).map(|_| assess(&mut watch, &stuck).verdict).collect();
    assert_eq!(
        [verdicts[0], verdicts[1], verdicts[4]],
        [Verdict::Healthy, Verdict::Unknown, Verdict::Wedged]
    );
    watch.reset();
    assert_eq!(assess(&mut watch, &stuck).verdict, Verdict::Unknown);
}
