//! Statuses, signals and inherited descriptors.

use std::os::unix::fs::MetadataExt;

use coldframe_testkit::{Run, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use super::{anything_runs, each_user, jailed};

#[test]
fn the_status_is_the_commands_own() {
    each_user(|world| {
        jailed(world, "exit 7").run().exits(7);
        jailed(world, "kill -TERM $$").run().exits(143);
        assert!(world.coldframe(["exec", "--", "absent"]).run().exits(127).stderr.contains("absent"));
        world.write("plain", "exit 5");
        world.coldframe(["exec", "--", "./plain"]).run().exits(126);
        world.write_executable("plain", "exit 5");
        world.coldframe(["exec", "./plain", "--help"]).run().exits(5);
    });
}

#[test]
fn bytes_pass_unchanged_through_pipes_and_files() {
    each_user(|world| {
        let script = r#"set -e; cd ../sibling; head -c 3000000 /dev/urandom > in; cf="coldframe exec -C ../workspace --"
            $cf cat < in > out; cmp in out; cat in | $cf cat | cmp - in
            $cf sh -c 'echo 1; echo 2 >&2; echo 3 > /dev/stdout' > both 2>&1; cat both
            $cf yes | head -1; $cf true <&- >&- 2>&-
            while read line; do $cf true; echo $line; done < both
            $cf sh -c 'yes & echo started >&2' > /dev/null 2> log; cat log"#;
        assert_eq!(world.sh(script).succeeds(), "1\n2\n3\ny\n1\n2\n3\nstarted\n");
    });
}

#[test]
fn what_a_command_left_running_goes_on_while_its_output_waits_for_a_slow_reader() {
    // The first process writes no file, and leaves more output than the FIFO holds.
    let script = r#"
import os, time
first = os.getpid()
if os.fork():
    os.write(1, bytes(100_000))
    os._exit(0)
while os.getppid() == first: time.sleep(0.01)
time.sleep(0.1)
open("late", "w")
"#;
    each_user(|world| {
        let slowly = r#"mkfifo ../sibling/out; coldframe exec -- /usr/bin/python3 -IBSc "$0" > ../sibling/out &
            { timeout 30 sh -c 'until test -e late; do sleep 0.05; done'; ls; wc -c; } < ../sibling/out; wait $!"#;
        assert_eq!(world.sh(slowly).arg(script).succeeds(), "late\n100000\n");
    });
}

#[test]
fn an_inherited_descriptor_gives_no_hold_on_an_outside_file() {
    let changes = r#"
import os
for number in range(10):
    path = f"/proc/self/fd/{number}"
    for change in [lambda: os.fchmod(number, 0o777), lambda: os.chmod(path, 0o777), lambda: os.ftruncate(number, 0),
                   lambda: os.open(path, os.O_WRONLY | os.O_TRUNC), lambda: os.mkdir(path + "/new")]:
        try: change()
        except OSError: pass
os.write(1, b"+")
"#;
    each_user(|world| {
        world.write("changes.py", changes);
        let files = ["in", "out", "extra"].map(|name| world.write(world.sibling().join(name), "kept"));
        let modes = || files.each_ref().map(|file| file.metadata().unwrap().mode());
        let before = modes();
        world.sh("coldframe exec -- python3 changes.py < ../sibling/in >> ../sibling/out 7<> ../sibling/extra 8< ../sibling").succeeds();
        assert_eq!(
            (files.each_ref().map(|file| world.read(file)), modes()),
            (["kept", "kept+", "kept"].map(String::from), before)
        );
        assert!(!world.exists("../sibling/new"));
    });
}

#[test]
fn a_signal_to_coldframe_reaches_the_command() {
    each_user(|world| {
        let mut child = jailed(world, "trap 'exit 9' TERM; touch ready; sleep 999 & wait").spawn().unwrap();
        wait_until("the trap", || world.exists("ready"));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(9));
    });
}

#[test]
fn nothing_outlives_the_command_or_a_killed_coldframe() {
    let daemon = "(setsid sh -c 'trap \"\" TERM HUP; touch ready; sleep 999' &); until [ -e ready ]; do sleep 0.01; done";
    each_user(|world| {
        jailed(world, &format!("{daemon}; rm ready")).succeeds();
        wait_until("the daemon's end", || !anything_runs(world));
        let mut child = jailed(world, &format!("{daemon}; sleep 999")).spawn().unwrap();
        wait_until("the daemon", || world.exists("ready"));
        assert!(anything_runs(world));
        child.kill().unwrap();
        child.wait().unwrap();
        wait_until("the jail's end", || !anything_runs(world));
    });
}
