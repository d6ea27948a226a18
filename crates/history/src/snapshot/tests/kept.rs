//! What is saved before a change, when room or power runs out. These tests tell of each change as a jail would.

use std::fs;

use coldframe_hostfs::change::Change;

use super::*;

/// Runs a task that removes one of `files` at each step. Returns it, with the notice of each step.
fn remove(project: &Project, limits: Limits, files: &[&str]) -> (TaskDir, Vec<Option<String>>) {
    let (task, snapshots) =
        (project.task(), Arc::new(Snapshots::with_limits(&project.workspace(), limits).unwrap()));
    snapshots.begin(&task).unwrap();
    let step = |(number, file): (u32, &&str)| {
        snapshots.keeper()(Change::Content(project.root.join(file)));
        fs::remove_file(project.root.join(file)).unwrap();
        snapshots.step(number).unwrap();
        snapshots.take_losses()
    };
    let notices = (1..).zip(files).map(step).collect();
    snapshots.end().unwrap();
    (task, notices)
}

fn project() -> Project {
    let project = Project::new();
    project.sh(
        "echo '*.db' > .gitignore; for it in a b c; do yes $it | head -c 1000 > $it.db; done; echo d > d.db",
    );
    project
}

fn undo(project: &Project, task: &TaskDir) -> Vec<String> {
    let outcome = project.snapshots().undo(task, Target::Step(0), Options::default()).unwrap();
    names(outcome.skipped.into_iter().map(|(path, _)| path))
}

#[test]
fn only_what_no_longer_fits_the_budget_is_lost() {
    let project = project();
    let (task, notices) = remove(&project, Limits { kept: 1500, ..LIMITS }, &["a.db", "b.db", "d.db"]);
    assert!(matches!(&notices[..], [None, Some(notice), None] if notice.contains("b.db")), "{notices:?}");
    assert_eq!((undo(&project, &task), project.sh("ls")), (vec!["b.db".into()], "a.db\nc.db\nd.db\n".into()));
}

#[test]
fn the_oldest_tasks_copies_make_room_and_their_loss_is_named() {
    let project = project();
    let tasks = ["a.db", "b.db", "c.db"].map(|file| {
        // File times tell the tasks apart, and tick coarsely.
        std::thread::sleep(std::time::Duration::from_millis(20));
        remove(&project, Limits { older_vaults: 1500, ..LIMITS }, &[file]).0
    });
    assert_eq!(tasks.map(|task| undo(&project, &task).concat()), ["a.db", "", ""]);
}

#[test]
fn notes_that_outlived_their_snapshots_in_a_power_cut_still_count() {
    let project = project();
    let before = project.state();
    let (task, _) = remove(&project, LIMITS, &["a.db", "b.db", "c.db"]);
    let timeline = task.path().join("snapshots.jsonl");
    let checkpoints = Track::Work.read(&task).unwrap();
    [&timeline.with_extension("seal"), &timeline].iter().for_each(|file| fs::remove_file(file).unwrap());
    let (mut journal, _) = crate::journal::Journal::open_file::<serde_json::Value>(&timeline).unwrap();
    journal.append_plain(&checkpoints[0]).unwrap();
    drop(journal);
    for (target, is_back) in
        [(Target::Step(0), true), (Target::BeforeLastUndo, false), (Target::Step(0), true)]
    {
        project.snapshots().undo(&task, target, Options::default()).unwrap();
        assert_eq!(project.state() == before, is_back);
    }
}

#[test]
fn a_copy_that_was_cut_short_is_named_and_those_before_it_stand() {
    let project = project();
    let (task, _) = remove(&project, LIMITS, &["a.db", "b.db"]);
    project.sh("truncate -s -1 ../home/.local/state/coldframe/workspaces/*/snapshots/kept/*");
    assert_eq!((undo(&project, &task), project.sh("ls")), (vec!["b.db".into()], "a.db\nc.db\nd.db\n".into()));
}
