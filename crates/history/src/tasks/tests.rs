use super::*;
use crate::snapshot::Snapshots;
use crate::snapshot::fixture::Project;

#[test]
fn a_task_is_found_as_the_latest_or_by_a_unique_prefix() {
    let project = Project::new();
    let open = |prefix| TaskDir::open(&project.workspace(), prefix);
    assert!(matches!(open(None), Err(TaskError::NoTasks(_))));
    let tasks: Vec<_> = (0..17).map(|_| project.task()).collect();
    fs::create_dir(tasks[0].path().with_file_name("half-made")).unwrap();
    assert_eq!(open(None).unwrap().id(), tasks[16].id());
    let capitals = tasks[3].id()[..7].to_uppercase();
    assert_eq!(open(Some(&capitals)).unwrap().id(), tasks[3].id());
    assert!(tasks.iter().any(|task| matches!(open(Some(&task.id()[..1])), Err(TaskError::Ambiguous { .. }))));
    for prefix in ["", "..", "half"] {
        assert!(matches!(open(Some(prefix)), Err(TaskError::NoSuchTask(_))), "{prefix}");
    }
}

#[test]
fn a_whole_id_is_found_from_another_workspace() {
    let project = Project::new();
    project.sh("mkdir ../clone");
    let (task, clone) =
        (project.task(), project.workspace().another(&project.root.join("../clone")).unwrap());
    assert_eq!(TaskDir::find(&clone, Some(task.id())).unwrap().path(), task.path());
    assert!(TaskDir::find(&clone, Some(&task.id()[..4])).is_err() && TaskDir::find(&clone, None).is_err());
}

#[test]
fn one_process_holds_a_task_at_a_time() {
    let project = Project::new();
    let task = project.task();
    assert!(!task.is_running());
    let held = task.lock().unwrap();
    assert!(task.is_running());
    assert!(matches!(task.lock(), Err(TaskError::Busy(_))));
    drop(held);
    task.lock().unwrap();
}

#[test]
fn a_writer_excludes_others_above_and_below_it_and_is_named() {
    let project = Project::new();
    project.sh("mkdir -p a/deep b");
    let acquire = |folder, task| {
        WriterLock::acquire(&project.workspace().another(&project.root.join(folder)).unwrap(), task)
    };
    let first = acquire("a", "first").unwrap();
    for folder in ["a/deep", "."] {
        assert!(
            matches!(acquire(folder, "second"), Err(TaskError::WorkspaceBusy { task, .. }) if task == "first")
        );
    }
    acquire("b", "beside").unwrap();
    drop(first);
    acquire(".", "second").unwrap();
}

#[test]
fn a_worktree_holds_uncommitted_work_runs_no_hook_and_leaves_no_trace() {
    let project = Project::new();
    project.sh("echo 1 > f; echo out > .gitignore; git init -q; git add -A; git commit -qm start
        echo 2 > f; echo new > g; echo x > out; echo A=1 > .env
        for hook in post-checkout reference-transaction post-index-change; do
            printf '#!/bin/sh\\ntouch %s/ran\\n' \"$PWD\" > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done");
    let (origin, task) = (project.workspace(), project.task());
    let copy = crate::worktree::create(&origin, &task).unwrap();
    assert!(!project.root.join("ran").exists());
    let status =
        project.sh(&format!("cd {}; git -c core.hooksPath=/ status --porcelain", copy.root().display()));
    assert_eq!(status, " M f\n?? .env\n?? g\n");
    assert!(!copy.root().join("out").exists());
    assert_eq!(task.workspace(&origin).unwrap().root(), copy.root());
    assert_eq!(TaskDir::open(&copy, None).unwrap().id(), task.id());
    assert_eq!(Snapshots::open(&copy).unwrap().take().unwrap(), project.snapshots().take().unwrap());

    Worktree::of(&task).unwrap().remove(&origin).unwrap();
    assert_eq!(project.sh("git worktree list").lines().count(), 1);
    assert!(matches!(task.workspace(&origin), Err(TaskError::WorktreeGone(_))));
    assert_eq!(TaskDir::list(&origin).unwrap().len(), 1);
}
