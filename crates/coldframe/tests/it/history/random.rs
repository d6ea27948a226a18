//! Random destruction by a task, with the user's own work in between. Undo must lose none of that work.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::os::unix::fs::MetadataExt;

use super::kept::{GIT_STATE, WORK};
use super::*;

const DAMAGE: [&str; 38] = [
    "git reset -q --hard",
    "git reset -q --hard HEAD~",
    "git reset -q HEAD~2",
    "git clean -qfdx",
    "git branch -D feature topic/loose",
    "git branch -D topic/loose; git branch topic",
    "git for-each-ref --format='delete %(refname)' refs/heads/mine* | git update-ref --stdin",
    "git branch -M main renamed",
    "git branch -f feature HEAD",
    "git tag -d v1; git tag -f v2 HEAD",
    "git stash clear",
    "git stash drop stash@{1}",
    "git stash -u",
    "git stash; git stash pop",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git pack-refs --all",
    "git add -A; git commit -qm task",
    "git commit -qa --amend -m amended",
    "git checkout -qf feature",
    "git checkout -qf --detach HEAD~",
    "git checkout -q --orphan orphan; git commit -qm orphan",
    "git stash; git rebase feature",
    "git stash; git merge feature",
    "git rm -qrf --cached .",
    "git update-index --split-index",
    "rm -rf .git/objects/*",
    "rm -f .git/index .git/packed-refs",
    "rm -rf .git/refs/* .git/logs",
    "echo junk | tee .git/HEAD .git/index",
    "rm data/*.csv",
    "rm -rf data notes mine*",
    ": > app.db; : > new",
    "mkdir -p fixtures; mv data/x.csv fixtures/",
    "mv data moved",
    "mv app.db data/y.csv",
    "sed -i 1s/^/task/ shared data/deep/z b",
    "chmod -R go= data a",
    "rm .gitignore; git add -A",
];

/// Each prints what must survive it. `$n` is a new number.
const USERS_WORK: [&str; 8] = [
    "echo $n > mine$n && echo file mine$n",
    "echo $n > mine$n.db && echo file mine$n.db",
    "test -f shared && echo $n >> shared && echo appended $n",
    "git status --short > /dev/null",
    "echo $n > mine$n; echo file mine$n; git add mine$n && git ls-files --stage -v mine$n | sed 's/^/index /'",
    "git branch mine$n $(git commit-tree -m $n $(git mktree < /dev/null)) && echo ref refs/heads/mine$n $(git rev-parse mine$n)",
    "git diff HEAD > /dev/null && git commit -q --allow-empty --only -m $n && echo commit $(git rev-parse HEAD)",
    "echo $n > mine$n; git stash push -qu mine$n > /dev/null && echo stash $(git rev-parse stash) || rm -f mine$n",
];

/// Each file's mode and content, or its link target.
fn files(world: &World) -> BTreeMap<String, String> {
    let walk = ignore::WalkBuilder::new(world.workspace())
        .standard_filters(false)
        .filter_entry(|it| it.file_name() != ".git")
        .build();
    let describe = |entry: ignore::DirEntry| {
        let content = match entry.path().read_link() {
            Ok(target) => target.display().to_string(),
            Err(_) => format!("{:o} {}", entry.metadata().unwrap().mode(), world.read(entry.path())),
        };
        (entry.path().strip_prefix(world.workspace()).unwrap().display().to_string(), content)
    };
    walk.map(Result::unwrap).filter(|entry| !entry.file_type().unwrap().is_dir()).map(describe).collect()
}

fn git_state(world: &World) -> BTreeSet<String> {
    world.sh(GIT_STATE).run().stdout.lines().map(Into::into).collect()
}

#[track_caller]
fn assert_same<T: IntoIterator<Item: Ord + Debug>>(found: T, wanted: T, story: &str) {
    let [found, wanted] = [found, wanted].map(BTreeSet::from_iter);
    assert!(
        found == wanted,
        "found {:?}, not {:?}\n{story}",
        found.difference(&wanted).collect::<Vec<_>>(),
        wanted.difference(&found).collect::<Vec<_>>()
    );
}

/// What the user has, and must have again.
struct Belongings {
    files: BTreeMap<String, String>,
    git: BTreeSet<String>,
}

impl Belongings {
    fn work(&mut self, world: &World, script: &str) {
        for line in world.sh(script).run().stdout.lines() {
            match line.split_once(' ') {
                Some(("file", path)) => self.files.extend(files(world).remove_entry(path)),
                Some(("appended", text)) => *self.files.get_mut("shared").unwrap() += &format!("{text}\n"),
                Some(("index" | "ref" | "commit" | "stash", _)) => _ = self.git.insert(line.into()),
                _ => {}
            }
        }
    }

    fn check(mut self, world: &World, undone: &Value, story: &str) {
        let (mut now, git) = (files(world), git_state(world));
        // Only tool output, and the file that both wrote, may be named in place of being restored.
        let is_named = |path: &str| match path {
            "shared" => undone["forced"] == true,
            _ => path.starts_with("node_modules/") && undone["left"] == json!(["node_modules"]),
        };
        now.retain(|path, _| !is_named(path));
        self.files.retain(|path, _| !is_named(path));
        assert_same(&now, &self.files, story);
        let is_held = |id: &str, by: &str| {
            world.sh(&format!("git rev-list {by} | grep -q {id}")).run().status.success()
        };
        let is_unstaged = |path: &str| {
            let was_staged = ["b", "new"].contains(&path) || path.starts_with("mine");
            !was_staged && world.sh(&format!("git diff --cached --quiet -- {path}")).run().status.success()
        };
        for line in self.git.difference(&git) {
            let is_back = match line.split(' ').collect::<Vec<_>>()[..] {
                // Commits may have been added on top, or the ref rescued under another name.
                ["ref", name, id] if name.starts_with("refs/heads/") => {
                    let rescued = undone["rescued"].as_array().unwrap().iter();
                    let rescues = rescued.filter(|it| it["path"] == format!(".git/{name}"));
                    rescues.filter_map(|it| it["as"].as_str()).chain([name]).any(|by| is_held(id, by))
                }
                ["commit", id] => is_held(id, "--branches") || is_held(id, "HEAD"),
                // The stashes are checked one by one, and a user who has committed stays where they did.
                ["ref", "refs/stash", _] => true,
                // Where nothing was staged, the index follows the commits that stay.
                ["index", .., entry] if is_unstaged(entry.split('\t').nth(1).unwrap()) => true,
                ["ref:", _] => self.git.iter().any(|line| line.starts_with("commit")),
                _ => false,
            };
            assert!(is_back, "lost {line}\n{story}\n{git:?}");
        }
    }
}

fn play(template: &World, seed: u64) {
    let (world, mut dice) = (World::new(BINARY), Dice(seed));
    world.copy_in(template.workspace());
    let mut users = Belongings { files: files(&world), git: git_state(&world) };
    let mut pick = |list: &[&'static str], most| -> Vec<_> {
        (0..=dice.below(most)).map(|_| list[dice.below(list.len() as u64) as usize]).collect()
    };
    let periods = [(); 2].map(|()| (pick(&DAMAGE, 4), pick(&USERS_WORK, 2)));
    let pauses = [call("ask", json!({"question": "Go on?"})), give_up()];
    let steps = periods
        .iter()
        .zip(pauses)
        .flat_map(|((damage, _), pause)| damage.chunks(2).map(|step| shell(&step.join("\n"))).chain([pause]));
    let mut story = format!("seed {seed}: {periods:?}");
    let runs = [task(&world, &steps.collect::<Vec<_>>()), world.coldframe(["resume", "--say", "Go on."])];
    for (period, (mut run, (_, work))) in runs.into_iter().zip(&periods).enumerate() {
        let ran = run.run();
        assert_eq!(ran.status.code(), Some([3, 1][period]), "{story}\n{ran}");
        for (nth, script) in work.iter().enumerate() {
            users.work(&world, &format!("n={period}{nth}; {script}"));
        }
    }

    let is_sound = || world.sh("git fsck --no-dangling").run();
    let before = (files(&world), is_sound().status.success().then(|| git_state(&world)));
    let mut undone = coldframe(&world, "undo --json").json_lines().remove(0);
    if undone["done"] == false {
        assert_eq!(undone["conflicts"], json!([{"path": "shared", "why": "edited"}]), "{story}");
        undone = json_of(&world, "undo --force");
        undone["forced"] = true.into();
    }
    story += &format!("\n{undone}");
    let fsck = is_sound();
    assert!(fsck.status.success(), "{story}\n{fsck}");
    users.check(&world, &undone, &story);

    let redone = coldframe(&world, "undo --redo");
    story += &format!("\n{redone}");
    let covered =
        |files: BTreeMap<String, _>| files.into_iter().filter(|(path, _)| !path.starts_with("node_modules/"));
    assert_same(covered(files(&world)), covered(before.0), &story);
    before.1.into_iter().for_each(|git| assert_same(git_state(&world), git, &story));
}

/// `COLDFRAME_TEST_SEQUENCES=0..2000` runs the long form.
#[test]
fn nothing_of_the_users_is_lost_to_any_sequence_of_commands() {
    let seeds = std::env::var("COLDFRAME_TEST_SEQUENCES").unwrap_or("0..30".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let template = World::new(BINARY);
    template.sh(&format!("set -e; {WORK}")).succeeds();
    let fails = |&seed: &u64| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(&template, seed))).is_err()
    };
    let failed: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).filter(fails).collect();
    assert!(failed.is_empty(), "seeds {failed:?}");
}
