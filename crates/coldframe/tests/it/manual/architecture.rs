//! What the architecture page says of the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::repository;

/// The source at `path`, a file or a folder, without its tests and fuzz checks.
fn source(path: &Path) -> String {
    let is_test = |name: &std::ffi::OsStr| ["tests", "fixture", "fuzz"].iter().any(|it| name == *it);
    let walk = ignore::WalkBuilder::new(path)
        .filter_entry(move |it| !is_test(it.path().file_stem().unwrap()))
        .build();
    let files =
        walk.map(|entry| entry.unwrap().into_path()).filter(|it| it.extension() == Some("rs".as_ref()));
    files
        .map(|file| {
            fs::read_to_string(file).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
        })
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// Each top-level module, with the others that it names.
fn dependencies(src: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let modules: Vec<_> =
        entries(src).filter(|path| !["lib", "main", "tests"].contains(&&*name(path))).collect();
    let mut owners: BTreeMap<_, _> = modules.iter().map(|path| (name(path), name(path))).collect();
    for export in root.split("pub use ").skip(1) {
        let mut path = words(export.split(';').next().unwrap()).filter(|word| *word != "self");
        let module = path.next().unwrap();
        if owners.contains_key(module) {
            owners.extend(path.map(|item| (item.into(), module.into())));
        }
    }
    let named = |module: &PathBuf| {
        let code: String = source(module).lines().filter(|line| !line.trim().starts_with("//")).collect();
        let items = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => words(list.split(';').next().unwrap()).collect(),
            None => Vec::from_iter(words(rest).next()),
        });
        items.filter_map(|item| owners.get(item).cloned()).filter(|other| *other != name(module)).collect()
    };
    modules.iter().map(|module| (name(module), named(module))).collect()
}

#[test]
fn in_each_crate_the_modules_depend_one_way() {
    for krate in entries(&repository().join("crates")) {
        let mut left = dependencies(&krate.join("src"));
        while let Some(leaf) =
            left.keys().find(|it| left[*it].iter().all(|used| !left.contains_key(used))).cloned()
        {
            left.remove(&leaf);
        }
        assert!(left.is_empty(), "{} has a circle among {left:?}", krate.display());
    }
}

#[test]
fn the_files_of_each_promise_have_the_size_given() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let tables: Vec<_> = page.split("| Files | Lines |").skip(1).collect();
    assert_eq!(tables.len(), 6);
    for table in tables {
        let mut total = 0;
        for row in table.lines().skip(2).take_while(|line| line.starts_with('|')) {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let given: usize = cells[2].replace(',', "").parse().unwrap();
            if cells[1] == "In all" {
                assert_eq!(given, total, "{row}");
                continue;
            }
            let paths =
                cells[1].split('`').skip(1).step_by(2).map(|path| repository().join("crates").join(path));
            let lines: usize = paths.map(|path| source(&path).lines().count()).sum();
            assert!(given.abs_diff(lines) <= 10 + given / 10, "there are {lines} lines in {row}");
            total += given;
        }
    }
}
