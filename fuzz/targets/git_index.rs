#![no_main]

use std::fs;

use coldframe_floor::policy::Policy;
use coldframe_guard::secrets::Secrets;
use coldframe_history::snapshot::Snapshots;
use coldframe_hostfs::workspace::Workspace;

libfuzzer_sys::fuzz_target!(|index: &[u8]| {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join("workspace");
    for folder in [".git/objects", ".git/refs"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    fs::write(root.join(".git/index"), [b"DIRC", index].concat()).unwrap();
    fs::write(root.join(".gitignore"), ".env\n").unwrap();
    fs::write(root.join(".env"), "API_TOKEN=made-up-7f3a9c1e5b2d\n").unwrap();

    let workspace = Workspace::with_home(&root, home.path()).unwrap();
    let secrets = Secrets::discover(&workspace, &Policy::default(), []).unwrap();
    assert_eq!(secrets.masks().len(), 1);
    Snapshots::open(&workspace).unwrap().take().unwrap();
});
