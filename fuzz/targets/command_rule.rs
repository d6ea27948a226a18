#![no_main]

use coldframe_floor::permit::{Action, decide};
use coldframe_floor::policy::Policy;

libfuzzer_sys::fuzz_target!(|input: (String, Vec<String>)| {
    let (rule, argv) = input;
    let policy = Policy { deny_commands: vec![rule], trunk: Some("main".into()), ..Policy::default() };
    if let Err(refusal) = decide(&policy, Action::Execute { argv: &argv, branch: Some("other") }) {
        assert!(refusal.to_string().lines().count() <= 3, "{refusal}");
    }
});
