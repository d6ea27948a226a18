//! For each token: provoke the refusal, run its next action exactly as printed, and see the work go on.

mod floor;
mod policy;
mod task;

use coldframe_floor::refusal::{Reader, Refusal, Token};
use coldframe_testkit::{Finished, Run, World};

/// A name that runs `touch ran` if any shell reads it as code.
const AWKWARD: &str = "it's \"a\" $(touch ran)\n`touch ran` b";

/// Declares the tests through an exhaustive match, so that a token without one does not compile.
macro_rules! scenarios {
    ($($test:ident: $token:ident => $scenario:path,)*) => {
        fn scenario(token: Token) -> fn(&World) {
            match token {
                $(Token::$token => $scenario,)*
            }
        }

        $(#[test]
        fn $test() {
            let world = World::new(env!("CARGO_BIN_EXE_coldframe"));
            scenario(Token::$token)(&world);
            assert!(!world.exists("ran"), "a subject was run as code");
        })*
    };
}

scenarios! {
    out_of_tree_write: OutOfTreeWrite => floor::out_of_tree_write,
    protected_path: ProtectedPath => floor::protected_path,
    egress_unsanctioned: EgressUnsanctioned => floor::egress_unsanctioned,
    private_address: PrivateAddress => floor::private_address,
    secret_leak: SecretLeak => floor::secret_leak,
    floor_unavailable: FloorUnavailable => floor::floor_unavailable,
    timed_out: TimedOut => floor::timed_out,
    policy_block: PolicyBlock => policy::policy_block,
    off_trunk: OffTrunk => policy::off_trunk,
    widen_gated: WidenGated => policy::widen_gated,
    floor_frozen: FloorFrozen => policy::floor_frozen,
    input_too_large: InputTooLarge => policy::input_too_large,
    blocked: BlockedByHigherPriority => task::blocked,
    red_missing: RedMissing => task::red_missing,
    red_passes: RedPasses => task::red_passes,
    still_red: StillRed => task::still_red,
    check_failed: CheckFailed => task::check_failed,
    oracle_changed: OracleChanged => task::oracle_changed,
    omission: Omission => task::omission,
    doom_loop: DoomLoop => task::doom_loop,
    budget_spent: BudgetSpent => task::budget_spent,
}

/// `sh -c script` in a jail, with [`AWKWARD`] as `$1`.
fn jailed(world: &World, flags: &[&str], script: &str) -> (Finished, Vec<Refusal>) {
    let record = world.write(world.sibling().join("refusals"), "");
    let mut exec = world.coldframe(["exec", "--refusals"]);
    let done = exec.arg(&record).args(flags).args(["--", "sh", "-c", script, "sh", AWKWARD]).run();
    (done, world.read(record).lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[track_caller]
fn provoke(world: &World, flags: &[&str], script: &str, token: Token) -> Refusal {
    let (done, refusals) = jailed(world, flags, script);
    let refusal = refusals.into_iter().find(|refusal| refusal.token() == token);
    let refusal = refusal.unwrap_or_else(|| panic!("no {token}: {done}"));
    assert!(done.stderr.contains(&format!("\nnext: {}\n", refusal.next().run())), "{done}");
    refusal
}

/// Runs the next action where its reader would. For the operator's, the form that a model gets must work too.
#[track_caller]
fn follow(world: &World, refusal: &Refusal) -> String {
    let in_the_jail = jailed(world, &[], refusal.for_agent().next().run()).0.exits(0).stdout;
    match refusal.next().reader() {
        Reader::Agent => in_the_jail,
        Reader::Operator => world.sh(refusal.next().run()).succeeds(),
    }
}

/// `script` is refused, and after the next action it runs clean.
#[track_caller]
fn recovers(world: &World, flags: &[&str], script: &str, token: Token) {
    follow(world, &provoke(world, flags, script, token));
    let (done, refusals) = jailed(world, flags, script);
    assert_eq!(refusals, []);
    done.exits(0);
}

/// The next action in a refusal's text form.
#[track_caller]
fn printed(done: &Finished, token: Token) -> &str {
    let text = &done.stderr[done.stderr.find(token.name()).unwrap_or_else(|| panic!("no {token}: {done}"))..];
    text.lines().nth(2).and_then(|line| line.strip_prefix("next: ")).unwrap()
}
