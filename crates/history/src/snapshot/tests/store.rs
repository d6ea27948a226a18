//! The store's limits, and its state after a crash.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn store_of(project: &Project) -> PathBuf {
    project.workspace().own_state_dir().join(STORE)
}

#[test]
fn only_the_user_can_read_the_store() {
    let run = Run::new("echo A=1 > .env", &[]);
    let store = store_of(&run.project);
    for path in [store.join("pack-0"), store.join("index"), store, run.task.path().into()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_state_folder_inside_the_workspace_is_no_part_of_it() {
    let run =
        Run::new("mkdir -p ../home/.local state; ln -s $PWD/state ../home/.local/state", &["touch made"]);
    assert_eq!(run.changed(), ["made"]);
}

#[test]
fn a_huge_file_is_watched_but_neither_stored_nor_destroyed() {
    let huge = "truncate -s 1G";
    let run = Run::new("echo 1 > small", &[]);
    let snapshots = run.project.snapshots();
    run.project.sh(&format!("{huge} edited"));
    let start = snapshots.begin(&run.task).unwrap();
    run.project.sh(&format!("echo x >> edited; {huge} made small"));
    let end = snapshots.end().unwrap();
    assert_eq!(snapshots.changes(start, end).unwrap().len(), 3);
    assert_eq!(snapshots.read(end, "made").unwrap(), None);
    assert!(snapshots.objects.size() < 4096);

    assert_eq!(run.undo().conflicts, [("small".into(), Obstacle::Unsaved)]);
    let forced = run.undo_to(Target::Step(0), Options { force: true, dry_run: false });
    assert_eq!(forced.skipped, [("edited".into(), Obstacle::NotKept), ("made".into(), Obstacle::Unsaved)]);
    assert_eq!(run.project.sh("ls; cat small"), "edited\nmade\nsmall\n1\n");
}

#[test]
fn a_workspace_past_the_limit_is_refused_and_a_task_that_passes_it_can_still_be_undone() {
    let limits = Limits { store: 50_000, ..LIMITS };
    let fill = "for n in $(seq 30); do head -c 10000 /dev/urandom > big$n; done";
    let run = Run::within(limits, "echo 1 > a", &[&format!("echo 2 > a; {fill}")]);
    assert_eq!(run.changed().len(), 31);

    let snapshots = Snapshots::with_limits(&run.project.workspace(), limits).unwrap();
    let size = snapshots.objects.size();
    assert!(size < 100_000);
    assert!(matches!(snapshots.begin(&run.project.task()), Err(SnapshotError::TooLarge { .. })));
    assert_eq!(snapshots.objects.size(), size);
    snapshots.undo(&run.task, Target::Step(0), Options::default()).unwrap();
    assert_eq!(run.project.sh("cat a"), "1\n");
}

#[test]
fn pruning_keeps_the_latest_tasks_and_waits_for_other_users() {
    let (project, limits) = (Project::new(), Limits { tasks: 2, growth: 0, ..LIMITS });
    project.sh("git init -q --template=; echo same > same");
    let snapshots = project.snapshots();
    let mut runs = Vec::new();
    for _ in 0..6 {
        let (task, state) = (project.task(), project.state());
        snapshots.begin(&task).unwrap();
        project.sh("head -c 100000 /dev/urandom > data");
        snapshots.end().unwrap();
        runs.push((task, state));
    }
    let open = || Snapshots::with_limits(&project.workspace(), limits).unwrap();
    assert!(open().objects.size() > 600_000);
    drop(snapshots);
    // A child that another test is just starting may hold the lock for a moment longer.
    coldframe_testkit::wait_until("the store is pruned", || open().objects.size() < 350_000);
    let undo = |nth: usize| open().undo(&runs[nth].0, Target::Step(0), Options::default());
    assert!(matches!(undo(3), Err(SnapshotError::NotStored)));
    for nth in [5, 4] {
        undo(nth).unwrap();
        assert_eq!(project.state(), runs[nth].1);
    }
}

#[test]
fn a_torn_store_heals_and_damaged_content_is_never_given_out() {
    let run = Run::new("echo the content > a; sleep 0.05", &[]);
    let store = store_of(&run.project);
    run.project.sh(&format!("cd {}; truncate -s 40 index; echo junk >> pack-0", store.display()));
    let snapshots = run.project.snapshots();
    assert_eq!(snapshots.take().unwrap(), run.trees[0]);
    assert_eq!(run.project.snapshots().read(run.trees[0], "a").unwrap().unwrap(), b"the content\n");

    let mut pack = fs::read(store.join("pack-0")).unwrap();
    let at = memchr::memmem::rfind(&pack, b"the content").unwrap();
    pack[at] ^= 1;
    fs::write(store.join("pack-0"), pack).unwrap();
    assert!(matches!(snapshots.read(run.trees[0], "a"), Err(SnapshotError::Damaged(_))));

    fs::write(store.join("index"), [9; 24]).unwrap();
    assert!(matches!(Snapshots::open(&run.project.workspace()), Err(SnapshotError::Newer(_))));
}
