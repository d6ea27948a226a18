//! The manual's examples, links and picture.

mod architecture;
mod blocks;
mod examples;
mod picture;
mod reader;

use std::fs;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use coldframe::cli::Cli;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name)));
    let markdown = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    markdown.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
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
