//! The omission checker, beside ast-grep and ruff, on Python's standard library, Django and SQLAlchemy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use coldframe_testkit::tools;

use super::{Bench, Row, medians};

const ROUNDS: usize = 3;
const PACKAGES: &[&str] = &["ruff==0.17.8", "ast-grep-cli==0.51.3", "django==5.2.20", "sqlalchemy==2.1.10"];
const COPY_SOURCES: &str = "
import pathlib, shutil, sys, sysconfig
std, site = (pathlib.Path(sysconfig.get_path(name)) for name in ('stdlib', 'purelib'))
for root in (std, site / 'django', site / 'sqlalchemy'):
    for file in root.rglob('*.py'):
        if 'site-packages' not in file.relative_to(root).parts:
            copy = sys.argv[1] / file.relative_to(root.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
";

/// The built-in rules, as nearly as YAML can say them. They leave out the harder cases and
/// `redundant-guard`, which favours ast-grep.
const PASS_THROUGH: &str = r"
id: pass-through
language: Python
rule:
  kind: except_clause
  has: {kind: block, regex: '^raise( \w+)?$'}
  not: {precedes: {kind: except_clause}}
";
const HANDLERS: &str = r"---
id: broad-catch
language: Python
rule: {kind: except_clause, regex: '^except(:| (Base)?Exception\b)'}
---
id: swallowed-error
language: Python
rule: {kind: except_clause, has: {kind: block, regex: '^(pass|continue|return)$'}}
";
const OWN_RULE: &str = "{id: no-eval, language: Python, rule: {pattern: eval($$$)}}";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let bin = tools::pip(PACKAGES);
    let folder = tempfile::tempdir()?;
    let tree = folder.path().join("tree");
    ensure!(Command::new(bin.join("python3")).args(["-c", COPY_SOURCES]).arg(&tree).status()?.success());
    fs::write(folder.path().join("own.yml"), OWN_RULE)?;
    let cases = [
        ("default rules", "", PASS_THROUGH.to_string(), Some("TRY203")),
        (
            "two more handler rules",
            "--forbid broad-catch,swallowed-error",
            format!("{PASS_THROUGH}{HANDLERS}"),
            Some("TRY203,BLE001,E722,S110,S112"),
        ),
        ("a user's own rule", "--rule-file ../own.yml", format!("{PASS_THROUGH}---\n{OWN_RULE}"), None),
    ];
    let mut rows = Vec::new();
    for (name, flags, yaml, ruff_codes) in cases {
        let measure = format!("`check` on a large Python tree, {name}");
        fs::write(folder.path().join("peer.yml"), yaml)?;
        let mut ours = finder(bench.binary.clone(), format!("check --format json {flags}"), &tree);
        let mut ast_grep = finder(bin.join("ast-grep"), "scan --json -r ../peer.yml".into(), &tree);
        let [our_time, ast_grep_time] = medians(ROUNDS, [&mut ours, &mut ast_grep])?;
        rows.push(Row::times(&measure, our_time, "ast-grep", ast_grep_time));
        if let Some(codes) = ruff_codes {
            let arguments = format!("check --isolated --no-cache --output-format json --select {codes}");
            let [ruff_time] = medians(ROUNDS, [&mut finder(bin.join("ruff"), arguments, &tree)])?;
            rows.push(Row::times(&measure, our_time, "ruff", ruff_time));
        }
    }
    Ok(rows)
}

/// Runs a tool in `tree`, and fails unless it prints a JSON array with findings in it.
fn finder(program: PathBuf, arguments: String, tree: &Path) -> impl FnMut() -> Result<()> {
    move || {
        let mut command = Command::new(&program);
        command
            .args(arguments.split_whitespace())
            .current_dir(tree)
            .env_clear()
            .env("HOME", tree.with_file_name("home"));
        let output = command.output()?;
        let found = output.stdout.starts_with(b"[") && output.stdout.contains(&b'{');
        ensure!(found, "{} found nothing: {}", program.display(), String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}
