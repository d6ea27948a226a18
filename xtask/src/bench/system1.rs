//! Routing, beside the same encoder in Python onnxruntime with f32 weights. Both use one thread.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use coldframe_testkit::tools;
use serde_json::json;

use super::{Bench, Row, medians};

/// It reads and answers lines as `coldframe route` does, and has no heads to run.
const PEER: &str = r#"
import json, sys
import numpy, onnxruntime, tokenizers
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1] + "/onnx/model.onnx", options)
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json")
tokenizer.no_padding()
for line in sys.stdin:
    ids = numpy.array([tokenizer.encode(json.loads(line)["text"]).ids])
    states = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0]
    print(json.dumps({"confidence": abs(float(states.mean(1)[0, 0]))}), flush=True)
"#;
const PEER_NAME: &str = "onnxruntime f32";
const SHORT: &str = "The retry loop in the upload client never stops when the server answers 503, so add a limit of five \
    attempts and a test for it.";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let home = tempfile::tempdir()?;
    let weights = tools::hugging_face(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        &["model.safetensors", "vocab.txt"],
    );
    let onnx = tools::hugging_face(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        &["onnx/model.onnx", "tokenizer.json"],
    );
    let python = tools::pip(&["onnxruntime==1.23.2", "tokenizers==0.22.1"]).join("python3");
    let ours = |cache: &std::path::Path| {
        let mut command = Command::new(&bench.binary);
        command
            .args(["route", "--scope", "technical", "--offline", "--cutoff", "2024-06", "--system1"])
            .arg(&weights);
        Server::start(
            command.env_clear().env("HOME", home.path()).env("XDG_CACHE_HOME", cache).current_dir(&home),
        )
    };
    let peer = || Server::start(Command::new(&python).args(["-c", PEER]).arg(&onnx).env_clear());

    let [short, kilobyte, megabyte] = [SHORT.len(), 1 << 10, 1 << 20]
        .map(|bytes| line(&SHORT.chars().cycle().take(bytes).collect::<String>()));
    let (mut warm, mut warm_peer, mut long) = (ours(home.path())?, peer()?, ours(home.path())?);
    let [warm_time, warm_peer_time] =
        medians(101, [&mut || warm.ask(&short), &mut || warm_peer.ask(&short)])?;
    let [megabyte_time, kilobyte_time] =
        medians(31, [&mut || long.ask(&megabyte), &mut || warm.ask(&kilobyte)])?;
    let [cold, cold_peer] =
        medians(15, [&mut || ours(home.path())?.ask(&short), &mut || peer()?.ask(&short)])?;
    let mut first_peak = 0.0;
    let [first] = medians(
        3,
        [&mut || {
            let cache = tempfile::tempdir()?;
            let mut server = ours(cache.path())?;
            server.ask(&short)?;
            first_peak = server.peak_mebibytes()?;
            Ok(())
        }],
    )?;
    let mut steady = ours(home.path())?;
    steady.ask(&kilobyte)?;
    let (peak, peer_peak) = (steady.peak_mebibytes()?, warm_peer.peak_mebibytes()?);
    Ok(vec![
        Row::times("`route`, from cold to the first answer", cold, PEER_NAME, cold_peer),
        Row::times("`route`, warm, a short request", warm_time, PEER_NAME, warm_peer_time),
        Row::times("`route`, warm, a 1 MB request", megabyte_time, "a 1 KB request", kilobyte_time),
        Row {
            measure: "`route`, peak memory".into(),
            ours: format!("{peak:.1} MiB"),
            peer: format!("{peer_peak:.1} MiB ({PEER_NAME})"),
            ratio: Some(peak / peer_peak),
        },
        Row::alone(
            "`route`, the one start that checks and converts the weights",
            format!("{first:.2?}, {first_peak:.1} MiB"),
        ),
    ])
}

fn line(text: &str) -> String {
    format!("{}\n", json!({ "text": text }))
}

/// A process that answers one line for each that it is sent.
struct Server {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    fn ask(&mut self, line: &str) -> Result<()> {
        self.input.write_all(line.as_bytes())?;
        let mut answer = String::new();
        self.output.read_line(&mut answer)?;
        // A router that failed open would be quick, and would answer with no confidence.
        let answer: serde_json::Value = serde_json::from_str(&answer)?;
        ensure!(answer["confidence"].as_f64() > Some(0.0), "the model did not run: {answer}");
        Ok(())
    }

    fn peak_mebibytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
