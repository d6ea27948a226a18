//! One step in a large repository, beside `git status`.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use coldframe_testkit::{Run, World};
use serde_json::{Value, json};

use super::{Bench, Row, medians};

const FILES: usize = 100_000;
const STEPS: usize = 10;
const ROUNDS: usize = 3;
const IGNORED: &str = "*.o\n*.log\n*.py[cod]\n/build/\ndist/\n.cache\n**/generated/*.c\n.env\n";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let world = World::new(&bench.binary);
    let first_commit = repository(&world)?;
    let (mut starts, mut shells, mut writes, mut statuses) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let times = task(&world, round)?;
        starts.push(times[0]);
        // Steps alternate between the two tools.
        shells.extend(times[1..].iter().step_by(2));
        writes.extend(times[2..].iter().step_by(2));
        statuses.extend(medians(5, [&mut || Ok(_ = world.git(["status", "--porcelain"]))])?);
    }
    let began = Instant::now();
    world.coldframe(["undo"]).succeeds();
    let (undo, status) = (began.elapsed(), median(statuses));
    Ok(vec![
        Row::times(
            "100,000 files: a whole `shell` step that changes one",
            median(shells),
            "git status",
            status,
        ),
        Row::times("100,000 files: a whole `write` step", median(writes), "git status", status),
        Row::times("100,000 files: up to a first task's first step", starts[0], "git add -A", first_commit),
        Row::times(
            "100,000 files: up to a later task's first step",
            starts[ROUNDS - 1],
            "git status",
            status,
        ),
        Row::times("100,000 files: `undo`", undo, "git status", status),
    ])
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// Commits distinct files, 25 to a folder, and gives the time that git took to add them.
fn repository(world: &World) -> Result<Duration> {
    for file in 0..FILES {
        let folder = world.path(format!("part{}/module{}", file / 2500, file / 25));
        if file % 25 == 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::write(folder.join(format!("file{file}.c")), format!("int value_{file} = {file};\n").repeat(8))?;
    }
    world.write(".gitignore", IGNORED);
    // An ignored entry makes each snapshot look at git's index, as it must in most real projects.
    world.write("build/output.o", "");
    world.git(["init", "--quiet"]);
    let began = Instant::now();
    // This is git's fastest way: straight into one pack.
    world.git(["-c", "core.bigFileThreshold=1", "add", "--all"]);
    let added = began.elapsed();
    world.git(["-c", "gc.auto=0", "commit", "--quiet", "--message", "Add the files"]);
    world.git(["status"]);
    Ok(added)
}

/// Runs a task. Gives the time up to its first step, and then that from each step's start to the next one's.
fn task(world: &World, round: usize) -> Result<Vec<Duration>> {
    let call = |name, arguments| json!({"calls": [{"name": name, "arguments": arguments}]}).to_string();
    let step = |step| {
        let path = format!("part{step}/module{}/file{}.c", step * 100, step * 2500);
        match step % 2 {
            0 => call("shell", json!({"command": format!("echo {round} >> {path}")})),
            _ => call("write", json!({"path": path, "content": format!("{round}\n")})),
        }
    };
    let lines: Vec<_> =
        (0..=STEPS).map(step).chain([call("give_up", json!({"reason": "Measured."}))]).collect();
    let model = format!("script:{}", world.write(world.sibling().join("script"), lines.join("\n")).display());
    let mut run = world.coldframe(["run", "--no-review", "--json", "--model", &model, "Change some files"]);
    let began = Instant::now();
    let mut child = run.stdout(std::process::Stdio::piped()).spawn()?;
    let mut marks = vec![began];
    for event in
        serde_json::Deserializer::from_reader(std::io::BufReader::new(child.stdout.take().context("a pipe")?))
            .into_iter::<Value>()
    {
        let event = event?;
        marks.extend((event["event"] == "tool").then(Instant::now));
        if event["event"] == "result" {
            anyhow::ensure!(
                event["changed"].as_array().map(Vec::len) == Some(STEPS + 1),
                "the task went wrong: {event}"
            );
        }
    }
    child.wait()?;
    Ok(marks.array_windows().map(|[earlier, later]| *later - *earlier).collect())
}
