//! One step in a large repository, beside `git status`.

use std::fs;
use std::path::Path;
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
        let times = task(&world, &world.binary(), round)?;
        starts.push(times[0]);
        // Steps alternate between the two tools.
        shells.extend(times[1..].iter().step_by(2));
        writes.extend(times[2..].iter().step_by(2));
        statuses.extend(medians(5, [&mut || Ok(_ = world.git(["status", "--porcelain"]))])?);
    }
    let began = Instant::now();
    world.coldframe(["undo"]).succeeds();
    let (undo, status) = (began.elapsed(), median(statuses));
    let mut rows = vec![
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
    ];
    rows.extend(
        bench
            .baseline
            .as_ref()
            .map(|baseline| with_data(&world, baseline))
            .transpose()?
            .into_iter()
            .flatten(),
    );
    Ok(rows)
}

/// The same tasks beside 1 GB of ignored data and a 500 MB `.git`, which they leave alone.
fn with_data(world: &World, baseline: &Path) -> Result<[Row; 3]> {
    let fill = "mkdir dist; head -c 1G /dev/urandom | split -b 1M - dist/data
        head -c 500M /dev/urandom | git -c core.compression=0 hash-object -w --stdin; sync";
    world.sh(fill).succeeds();
    let (mut times, mut round) = ([const { [const { Vec::new() }; 2] }; 3], ROUNDS..);
    for _ in 0..7 {
        for (side, binary) in [&world.binary(), baseline].into_iter().enumerate() {
            fs::remove_dir_all(world.home().join(".local/state"))?;
            for (kind, round) in (0..2).zip(&mut round) {
                let task = task(world, binary, round)?;
                times[kind][side].push(task[0]);
                times[2][side].extend(&task[1..]);
            }
        }
    }
    let mut measures =
        ["up to a first task's first step", "up to a later task's first step", "a step"].into_iter();
    Ok(times.map(|[ours, peer]| {
        let measure = format!("With 1.5 GB of data: {}", measures.next().unwrap_or_default());
        Row::times(&measure, median(ours), "baseline", median(peer))
    }))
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
fn task(world: &World, binary: &Path, round: usize) -> Result<Vec<Duration>> {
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
    let mut run = world.command(binary);
    run.args(["run", "--no-review", "--json", "--model", &model, "Change some files"]);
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
