//! Going back, and what the user did meanwhile.

use std::fs::File;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const FORCE: Options = Options { force: true, dry_run: false };

fn obstacles(found: &[(PathBuf, Obstacle)]) -> Vec<(&str, Obstacle)> {
    found.iter().map(|(path, why)| (path.to_str().unwrap(), *why)).collect()
}

#[test]
fn every_step_can_be_reached_and_every_undo_undone() {
    let run = Run::new(
        r"mkdir -p d/e empty; echo 1 | tee a b d/e/f $'\xff name'; chmod 600 b; ln -s a link; echo A=1 > .env",
        &[
            "echo 2 > a; chmod 755 b; chmod 700 d; rmdir empty; echo A=2 > .env",
            r"rm -r d link $'\xff name'; echo file > d; mkdir -p link/new/__pycache__; touch link/new/f; mkfifo pipe",
            "rm -r .env a link/new/__pycache__; ln -s /nowhere a; chmod 555 link",
        ],
    );
    for step in [1, 0] {
        assert_eq!(run.undo_to(Target::Step(step), Options::default()).conflicts, []);
        assert_eq!(run.project.state(), run.states[step as usize]);
    }
    assert!(History::of(&run.task).unwrap().unwrap().is_undone());
    assert_eq!(run.undo().files, []);
    run.undo_to(Target::BeforeLastUndo, Options::default());
    assert_eq!(run.project.state(), run.states[1]);
    run.undo_to(Target::Step(3), Options::default());
    run.project.sh("mkfifo pipe");
    assert_eq!(run.project.state(), run.states[3]);
    let history = History::of(&run.task).unwrap().unwrap();
    assert_eq!((history.is_undone(), history.end()), (false, run.trees[3]));
    let beyond = run.project.snapshots().undo(&run.task, Target::Step(4), Options::default());
    assert!(matches!(beyond, Err(SnapshotError::NoSuchStep { wanted: 4, last: 3 })));
}

#[test]
fn uncommitted_work_and_the_repository_come_back() {
    let setup = format!(
        "echo 1 > a; echo '*.env' > .gitignore; {COMMIT}; echo s > a; git stash -q; echo 2 > a; touch staged; git add staged
        echo u > untracked; echo A=1 | tee .env prod.env; mkdir in; cd in; touch f; {COMMIT}"
    );
    for damage in ["git reset -q --hard; git clean -qffdx", "rm -rf .git in", "rm -rf .git/* ./*"] {
        let run = Run::new(&setup, &[damage]);
        assert!(run.undo().repositories.contains(&"in/.git".into()), "{damage}");
        assert_eq!(run.project.state(), run.states[0], "{damage}");
        let git = run.project.sh("git fsck --no-dangling; git stash list | wc -l; git -C in log --format=%s");
        assert_eq!(git, "1\nstart\n", "{damage}");
    }
}

#[test]
fn later_edits_are_kept_or_merged() {
    let run = Run::new("seq 20 | tee a b c", &["sed -i 2s/$/task/ a c; mkdir new; touch new/task"]);
    run.project.sh("sed -i 19s/$/user/ a b; chmod 600 c; touch new/user");
    let files = [("a", Action::Merged), ("c", Action::Merged), ("new/task", Action::Removed)];
    assert_eq!(run.undo().files, files.map(|(path, action)| (path.into(), action)));
    let found = run.project.sh("grep '[a-z]' a b c; stat -c %a c; ls new");
    assert_eq!(found, "a:19user\nb:19user\n600\nuser\n");
}

#[test]
fn large_files_and_sweeping_edits_merge() {
    for edit in ["sed -i 2s/$/task/ a", "sed -i s/$/task/ a", "sed -i 0~2s/$/task/ a"] {
        let run = Run::new("seq -f %036.0f 40000 > a; cp a ../a", &[edit]);
        run.project.sh("echo user | tee -a a ../a");
        assert_eq!(run.undo().files, [("a".into(), Action::Merged)]);
        run.project.sh("cmp a ../a");
    }
}

#[test]
fn a_conflict_stops_everything_and_a_forced_undo_can_be_undone() {
    let run = Run::new("echo 1 | tee a b", &["echo 2 | tee a b new"]);
    run.project.sh("echo 3 | tee a new");
    let users = run.project.state();
    assert_eq!(obstacles(&run.undo().conflicts), [("a", Obstacle::Edited), ("new", Obstacle::Edited)]);
    assert_eq!(run.undo_to(Target::Step(0), Options { dry_run: true, ..FORCE }).files.len(), 3);
    assert_eq!(run.project.state(), users);
    run.undo_to(Target::Step(0), FORCE);
    assert_eq!(run.project.state(), run.states[0]);
    run.undo_to(Target::BeforeLastUndo, Options::default());
    assert_eq!(run.project.state(), users);
}

#[test]
fn nothing_is_written_through_a_link_or_over_a_full_folder() {
    let run = Run::new("mkdir d ../outside; echo 1 | tee d/f g", &["rm d/f g; mkdir g"]);
    run.project.sh("rmdir d; ln -s ../outside d; touch g/users");
    let (users, expected) = (run.project.state(), [("d/f", Obstacle::InTheWay), ("g", Obstacle::InTheWay)]);
    assert_eq!(obstacles(&run.undo().conflicts), expected);
    assert_eq!(obstacles(&run.undo_to(Target::Step(0), FORCE).skipped), expected);
    assert_eq!((run.project.state(), run.project.sh("ls ../outside")), (users, String::new()));
}

#[test]
fn ignored_files_are_never_removed_and_their_loss_is_named() {
    let setup =
        "git init -q; printf 'data\nlocal\nlost\n' > .gitignore; mkdir data; touch data/big local lost";
    let run = Run::new(setup, &["rm .gitignore lost", "git add -A"]);
    assert_eq!(obstacles(&run.undo().skipped), [("lost", Obstacle::NotKept)]);
    assert_eq!(run.project.sh("ls -A . data"), ".:\n.git\n.gitignore\ndata\nlocal\n\ndata:\nbig\n");
}

#[test]
fn edits_made_while_the_task_waited_are_the_users() {
    let run = Run::new("seq 20 > a", &["sed -i 1s/$/task/ a"]);
    run.project.sh("sed -i 10s/$/user/ a; touch users");
    let snapshots = run.project.snapshots();
    snapshots.begin(&run.task).unwrap();
    run.project.sh("sed -i 20s/$/task/ a; touch tasks");
    snapshots.end().unwrap();
    run.undo();
    assert_eq!(run.project.sh("ls; grep '[a-z]' a"), "a\nusers\n10user\n");
}

#[test]
fn after_a_kill_the_unfinished_step_is_undone_and_later_work_is_kept() {
    let project = Project::new();
    project.sh("echo 1 | tee a b gone");
    let (task, snapshots) = (project.task(), project.snapshots());
    snapshots.begin(&task).unwrap();
    project.sh("echo 2 > a; rm gone; mkdir half; touch half/made");
    drop(snapshots);
    // The last heartbeat is put in by hand, so that a loaded machine cannot move it.
    std::thread::sleep(Duration::from_millis(200));
    let pulse = task.path().join("snapshots.pulse");
    std::fs::remove_file(&pulse).unwrap();
    File::create(&pulse).unwrap().set_modified(SystemTime::now()).unwrap();
    project.sh("sleep 0.5; echo user | tee b notes; mkdir mine; touch mine/f");
    let outcome = project.snapshots().undo(&task, Target::Step(0), Options::default()).unwrap();
    assert_eq!(obstacles(&outcome.skipped), ["b", "mine/f", "notes"].map(|path| (path, Obstacle::Later)));
    assert_eq!(project.sh("ls . mine; cat a b"), ".:\na\nb\ngone\nmine\nnotes\n\nmine:\nf\n1\nuser\n");
}

#[test]
fn a_worktrees_change_is_applied_beside_the_users_and_can_be_undone() {
    let project = Project::new();
    project.sh("seq 20 > a; touch gone; echo A=1 > .env");
    let (task, origin) = (project.task(), project.snapshots());
    let copy = crate::worktree::create(&project.workspace(), &task).unwrap();
    let worker = Snapshots::open(&copy).unwrap();
    worker.begin(&task).unwrap();
    let edit = "sed -i 1s/$/task/ a; rm gone; mkdir d __pycache__; touch d/new; echo A=2 > .env";
    project.sh(&format!("cd {}; {edit}", copy.root().display()));
    worker.end().unwrap();
    project.sh("sed -i 20s/$/user/ a");
    let users = project.state();
    origin.apply(&task, &worker, Options::default()).unwrap();
    assert_eq!(project.sh("ls . d; grep '[a-z]' a; cat .env"), ".:\na\nd\n\nd:\nnew\n1task\n20user\nA=2\n");
    origin.undo_applied(&task, Target::Step(0), Options::default()).unwrap();
    assert_eq!(project.state(), users);
}

fn edit() -> impl Strategy<Value = String> {
    let path = prop::sample::select(&["a", "b", "a/a", "a/b", "b/a", "a/a/a"][..]);
    let verb = prop::sample::select(
        &[
            "rm -rf $p; mkdir -p $(dirname $p); echo $n > $p",
            "rm -rf $p; mkdir -p $p",
            "rm -rf $p; ln -s nowhere$n $p",
            "rm -rf $p",
            "test -f $p && echo $n >> $p",
            "chmod 7$n$n $p",
            "mv $p moved$n",
            "echo /$p >> .gitignore",
        ][..],
    );
    (path, verb, 0..4).prop_map(|(path, verb, n)| format!("(p={path} n={n}; {verb}) || true"))
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_edits_can_be_undone_to_any_step_in_any_order(
        steps in prop::collection::vec(prop::collection::vec(edit(), 1..4), 4),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
    ) {
        let steps: Vec<_> = steps.iter().map(|edits| edits.join("\n")).collect();
        let run = Run::new("mkdir a; echo 0 | tee a/a b", &steps.iter().map(String::as_str).collect::<Vec<_>>());
        for step in order {
            run.undo_to(Target::Step(step), Options::default());
            prop_assert_eq!(&run.project.state(), &run.states[step as usize]);
        }
    }
}
