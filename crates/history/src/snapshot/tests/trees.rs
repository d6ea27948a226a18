//! What a tree holds, and what counts as a change.

use std::fs::{self, File};
use std::sync::atomic::{AtomicBool, Ordering};

use coldframe_floor::redact::{Known, Redactor};

use super::*;

fn files(project: &Project) -> Vec<String> {
    let snapshots = project.snapshots();
    names(snapshots.files(snapshots.take().unwrap()).unwrap())
}

#[test]
fn a_clone_has_the_same_id_whatever_its_umask_and_local_files() {
    let (origin, clone) = (Project::new(), Project::new());
    origin.sh(&format!(
        "mkdir -p src empty; echo a > src/a; echo b > run; chmod 755 run; ln -s run link; echo '*.log' > .gitignore
        echo A= > .env.example; {COMMIT}; echo kept > kept.log; git add -f kept.log; git commit -qm log
        echo A=1 > .env; echo x > x.log; mkfifo pipe; mkdir __pycache__; touch __pycache__/a.pyc mine
        echo mine > .git/info/exclude"
    ));
    clone.sh(&format!("umask 077; git clone -q {} .; echo A=2 > .env.local", origin.root.display()));
    let id = origin.snapshots().take().unwrap();
    assert_eq!(clone.snapshots().take().unwrap(), id);
    assert_eq!(files(&origin), [".env.example", ".gitignore", "kept.log", "link", "run", "src/a"]);
    assert_eq!(id.to_string().parse::<TreeId>().unwrap(), id);
    clone.sh("chmod -x run");
    assert_ne!(clone.snapshots().take().unwrap(), id);
}

#[test]
fn ignore_rules_are_read_as_git_reads_them() {
    let project = Project::new();
    project.sh(r"git init -q; mkdir -p a/build b/c build d logs
        printf '\xef\xbb\xbf*.o\r\n!keep.o\r\n/top\r\nbuild/\r\nlogs/*\r\n!logs/.keep\r\n*.{x,y}\r\nb/**/z\r\n[\r\n' > .gitignore
        printf '!*.o\n/only\n' > d/.gitignore
        touch m.o keep.o top a/top a/build/f build/f b/build logs/l logs/.keep f.x 'f.{x,y}' b/c/z d/m.o d/only only");
    let mut ours = files(&project);
    ours.sort();
    assert_eq!(ours, project.sh("git ls-files --others --exclude-standard").lines().collect::<Vec<_>>());
}

#[test]
fn tool_litter_is_no_change_in_a_project_with_no_ignore_file() {
    let litter = "mkdir -p src/__pycache__ .pytest_cache target/debug node_modules/x env/bin a.egg-info cache
        touch src/__pycache__/a.pyc .pytest_cache/v target/debug/a node_modules/x/i.js env/pyvenv.cfg env/bin/python
        touch a.egg-info/PKG-INFO cache/CACHEDIR.TAG cache/x; mkdir src/target; touch src/target/mod.rs";
    assert_eq!(Run::new("mkdir src; touch Cargo.toml src/a.py", &[litter]).changed(), ["src/target/mod.rs"]);
}

#[test]
fn no_edit_to_the_rules_hides_a_change_to_an_existing_file() {
    for (hide, also) in [
        ("echo tests > .gitignore", &[".gitignore"][..]),
        ("echo '*' > tests/.gitignore", &[]),
        ("touch tests/CACHEDIR.TAG", &[]),
        ("echo '*' > .gitignore; git rm -qr --cached tests", &[]),
    ] {
        let setup = format!("mkdir tests; echo 1 > tests/a; {COMMIT}; echo 1 > tests/untracked");
        let run = Run::new(&setup, &[hide, "echo 2 | tee tests/a tests/untracked tests/conftest.py"]);
        assert_eq!(run.changed(), [also, &["tests/a", "tests/untracked"]].concat(), "{hide}");
        run.undo();
        assert_eq!(run.project.state(), run.states[0], "{hide}");
    }
    assert_eq!(Run::new("git init -q", &["echo new > .git/info/exclude; touch new"]).changed(), ["new"]);
}

#[test]
fn nested_repositories_are_plain_folders_with_their_own_tracked_files() {
    let project = Project::new();
    project.sh(&format!("echo '*.o' > .gitignore; mkdir in; cd in; touch a kept.o; {COMMIT}; touch built.o"));
    assert_eq!(files(&project), [".gitignore", "in/a", "in/kept.o"]);
}

#[test]
fn git_is_neither_run_nor_written() {
    let project = Project::new();
    project.sh(&format!(
        "echo '* filter=x' > .gitattributes; echo 1 > a; {COMMIT}; echo 2 > a
        for key in filter.x.clean filter.x.smudge core.fsmonitor; do git config $key 'touch ran'; done"
    ));
    let git_state = || project.sh("find .git -printf '%p %C@\\n'");
    let (before, task, snapshots) = (git_state(), project.task(), project.snapshots());
    snapshots.begin(&task).unwrap();
    project.sh("echo 3 > a");
    snapshots.end().unwrap();
    snapshots.undo(&task, Target::Step(0), Options::default()).unwrap();
    assert_eq!((git_state(), project.sh("ls; cat a")), (before, "a\n2\n".into()));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = Project::new();
    let (path, snapshots) = (project.root.join("f"), project.snapshots());
    for round in 10..60 {
        fs::write(&path, round.to_string()).unwrap();
        File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        // Some rounds are old enough for their status to be trusted, and some are not.
        std::thread::sleep(std::time::Duration::from_millis(if round % 10 == 0 { 40 } else { 0 }));
        assert_eq!(
            snapshots.read(snapshots.take().unwrap(), "f").unwrap().unwrap(),
            round.to_string().as_bytes()
        );
    }
}

#[test]
fn entries_that_vanish_or_turn_into_links_under_the_walk_leak_nothing() {
    let project = Project::new();
    project.sh("mkdir ../outside; touch ../outside/private stable");
    let (snapshots, done, path) = (project.snapshots(), AtomicBool::new(false), project.root.join("x"));
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                fs::create_dir(&path).and_then(|()| fs::write(path.join("f"), "")).unwrap();
                fs::remove_dir_all(&path).unwrap();
                std::os::unix::fs::symlink("../outside", &path)
                    .and_then(|()| fs::remove_file(&path))
                    .unwrap();
                fs::write(&path, "").and_then(|()| fs::remove_file(&path)).unwrap();
            }
        });
        let seen: Result<Vec<_>> = (0..300).map(|_| snapshots.files(snapshots.take()?)).collect();
        done.store(true, Ordering::Relaxed);
        seen
    });
    for files in seen.unwrap().into_iter().map(names) {
        assert!(files[0] == "stable" && !files.contains(&"x/private".into()), "{files:?}");
    }
}

#[test]
fn a_folder_nested_without_end_is_cut_short() {
    let project = Project::new();
    project.sh("touch top; p=$(printf 'd/%.0s' {1..1000}); mkdir -p $p; touch $p/f");
    assert_eq!(files(&project), ["top"]);
}

#[test]
fn git_can_apply_a_diff() {
    let setup =
        r#"seq 20 > long; printf 'a\r\nb' > crlf; echo x | tee gone run 'a b' $'odd\xff\n"'; ln -s a link"#;
    let edit = r#"sed -i '2d;18s/$/!/' long; printf 'a\r\nc' > crlf; rm gone; chmod +x run; ln -sf b link
        touch empty; echo y | tee -a new 'a b' $'odd\xff\n"'"#;
    let (run, other) = (Run::new(setup, &[edit]), Project::new());
    let diff = run.project.snapshots().diff(run.trees[0], run.trees[1], &Redactor::default()).unwrap();
    assert_eq!(diff.stat(), DiffStat { files: 9, added: 6, removed: 5 });
    fs::write(other.root.join("../patch"), diff.to_string()).unwrap();
    other.sh(&format!("{setup}; git apply ../patch"));
    assert_eq!(other.state(), run.states[1]);
}

#[test]
fn a_diff_holds_no_secret_and_no_raw_binary() {
    let key = format!(
        "echo '-----BEGIN {0}-----'; seq -f 'QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVphYmNkZWZnaGlqa2xtbm9wcXJz%04g' 20; echo '-----END {0}-----'",
        "PRIVATE KEY"
    );
    let run = Run::new(
        &format!(r"({key}) > key; printf 'caf\xe9\n' > latin"),
        &[
            r"sed -i s/0010/9999/ key; echo hunter2hunter2 > note; echo A=1 > .env; printf '\0' > bin; printf 'caf\xe8\n' > latin",
        ],
    );
    let redactor = Redactor::new([Known { name: "PASSWORD".into(), value: "hunter2hunter2".into() }]);
    let diff = run.project.snapshots().diff(run.trees[0], run.trees[1], &redactor).unwrap().to_string();
    assert!(!["hunter2", "QUJD", ".env", "\0"].iter().any(|text| diff.contains(text)), "{diff}");
    assert!(
        diff.contains("Binary files /dev/null and b/bin differ") && diff.contains("-caf\\xe9\n+caf\\xe8"),
        "{diff}"
    );
}
