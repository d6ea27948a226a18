//! The tokenizer and the encoder, against their reference implementations.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use coldframe_testkit::{Run, tools};

use super::*;

fn published() -> PathBuf {
    let (repository, revision) =
        ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41");
    tools::hugging_face(repository, revision, &["model.safetensors", "vocab.txt"])
}

fn tokenizer() -> Tokenizer {
    Tokenizer::new(&fs::read_to_string(published().join("vocab.txt")).unwrap())
}

#[test]
fn every_example_tokenizes_as_it_did_in_training() {
    const REFERENCE: &str = "
import json, sys, tokenizers
pieces = tokenizers.BertWordPieceTokenizer(sys.argv[1])
print(json.dumps([pieces.encode(text).ids for text in json.load(sys.stdin.buffer)]))";
    let mut texts =
        vec!["a\0b\u{200b}c\u{fffd} İstanbul ΟΔΟΣ ﬁn\u{a0}x\r\n##ing €5 👩‍💻".to_owned(), "z".repeat(101)];
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("training/data")).unwrap() {
        texts.extend(fs::read_to_string(file.unwrap().path()).unwrap().lines().map(String::from));
    }
    let mut python = Command::new(tools::pip(&["tokenizers==0.22.1"]).join("python3"));
    python.args(["-c", REFERENCE]).arg(published().join("vocab.txt"));
    let reference = python.run_with(serde_json::to_string(&texts).unwrap()).exits(0).stdout;
    let reference: Vec<Vec<usize>> = serde_json::from_str(&reference).unwrap();

    assert!(reference.len() > 3000);
    let tokenizer = tokenizer();
    for (text, expected) in texts.iter().zip(reference) {
        assert_eq!(tokenizer.encode(text), expected, "{text}");
    }
}

#[test]
fn a_megabyte_becomes_as_many_tokens_as_a_kilobyte_and_keeps_both_ends() {
    let tokenizer = tokenizer();
    let encode = |repeats| tokenizer.encode(&format!("first {}last", "word ".repeat(repeats)));
    let (long, ends) = (encode(200_000), tokenizer.encode("first last"));
    assert_eq!(long, encode(200));
    assert_eq!([&long[..2], &long[126..]].concat(), ends);
}

#[test]
fn the_encoder_agrees_with_the_published_model() {
    // The start of this text's normalised embedding, from onnxruntime with f32 weights.
    const TEXT: &str = "Fix the failing test in parser.py, then explain why it broke.";
    const EXPECTED: [f32; 12] = [
        -0.0229, -0.0578, 0.0582, 0.0119, -0.0113, -0.1378, -0.0670, 0.0678, -0.0576, -0.0142, 0.0603,
        -0.0012,
    ];
    let cache = tempfile::tempdir().unwrap();
    let model = Model::new(crate::weights::from_folder(&published(), cache.path()).unwrap());
    for (got, expected) in model.meaning(&model.tokenize(TEXT)).0.iter().zip(EXPECTED) {
        assert!((got - expected).abs() < 0.005, "{got} for {expected}");
    }
}

#[test]
fn what_we_trained_is_at_most_three_megabytes() {
    assert!(TRAINED.len() <= 3_000_000);
}
