//! The manual's commands, links and picture.
//!
//! A block marked `sh` is run. One marked `bash` needs the reader's own key, client or host, so its `coldframe`
//! lines are only parsed.

mod picture;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use coldframe::cli::Cli;
use coldframe_testkit::{Answer, MockModel, Run, Wire, World};

use crate::task::support::{CALC, PROMPT, finish, project, red, write};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name)));
    let markdown = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    markdown.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(|block| block.replace("\\\n", " "))
        .collect()
}

/// A repository with one verified task behind it, and a model that proves a new file for each further task.
fn reader_s_project() -> (World, MockModel) {
    let mut tasks = 0;
    let model =
        MockModel::start(move |request| match (request.offers("shell"), request.tool_results().len()) {
            (false, _) => Answer::text(PROMPT),
            (true, 0) => {
                tasks += 1;
                red(&format!("test -f note{tasks}"))
            }
            (true, 1) => write(&format!("note{tasks}"), "done\n"),
            _ => finish(),
        });
    let mut world = project();
    world.write("calc.py", CALC.replace('-', "+"));
    world.commit_all();
    world.configure(&format!(
        "model = {:?}\nbase_url = {:?}\n",
        Wire::Chat.model(),
        model.base_url(Wire::Chat)
    ));
    let out = world.sibling();
    world.set_env("TASK", "add a note").set_env("OUT", out);
    world.coldframe(["run", "add a note", "--yes"]).succeeds();
    (world, model)
}

#[test]
fn every_sh_block_runs_as_written() {
    let mut ran = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "sh") {
            let lines = block.lines().map(|line| match line.split_once("# exits ") {
                Some((command, rest)) => {
                    format!("ended=0; {command} || ended=$?; test $ended = {}\n", &rest[..1])
                }
                None => format!("{line}\n"),
            });
            let (world, _model) = reader_s_project();
            let finished = world.sh(&format!("set -ex\n{}", lines.collect::<String>())).run();
            assert!(finished.status.success(), "{}:\n{}{}", path.display(), finished.stdout, finished.stderr);
            ran += 1;
        }
    }
    assert_eq!(ran, pages().iter().map(|(_, page)| page.matches("```sh\n").count()).sum::<usize>().max(1));
}

#[test]
fn every_coldframe_line_of_a_bash_block_parses() {
    let blocks = pages().into_iter().flat_map(|(_, page)| blocks(&page, "bash")).collect::<Vec<_>>();
    let lines: Vec<_> =
        blocks.iter().flat_map(|block| block.lines()).filter(|line| line.starts_with("coldframe ")).collect();
    assert!(lines.len() >= 5);
    for line in lines {
        let words = shlex::split(line)
            .unwrap()
            .into_iter()
            .take_while(|word| !["|", ">", "&&"].contains(&word.as_str()));
        Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    for (path, page) in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("{name})")),
            "the README does not list {name}"
        );
        let prose: String = page.split('`').step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{name} links to {target}");
        }
    }
}

#[test]
fn each_command_s_help_begins_with_its_own_summary() {
    let mut built = Cli::command();
    built.build();
    for listed in Cli::command().get_subcommands() {
        assert_eq!(built.find_subcommand(listed.get_name()).unwrap().get_about(), listed.get_about());
    }
}
