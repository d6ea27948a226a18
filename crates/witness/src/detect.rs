//! Works out a project's own check from its files. Nothing is run.

use std::path::Path;
use std::{env, fs};

use crate::oracle::makefile_rules;

/// The command that tests the project at `root`, followed by the linters that it configures.
///
/// A language's manifest outranks a Makefile, whose `test` target often needs tools that only the project's
/// own CI has.
pub fn detect_check(root: &Path) -> Option<String> {
    let project = Project(root);
    let packaged = ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| project.has(name));
    let python = || project.python().filter(|_| packaged);
    let steps: Vec<_> =
        [project.cargo(), project.npm(), project.go(), python()].into_iter().flatten().collect();
    if steps.is_empty() { project.make().or_else(|| project.python()) } else { Some(steps.join(" && ")) }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Empty for a file that is absent, or that is a FIFO or a device.
    fn text(&self, name: impl AsRef<Path>) -> String {
        let path = self.0.join(name);
        let bytes = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
    }

    fn cargo(&self) -> Option<String> {
        let manifest = self.has("Cargo.toml").then(|| self.text("Cargo.toml"))?;
        let scope = if manifest.contains("[workspace") { " --workspace" } else { "" };
        let lints = manifest.contains("lints.clippy") || self.has("clippy.toml") || self.has(".clippy.toml");
        let clippy =
            (lints && on_path("cargo-clippy")).then(|| format!(" && cargo clippy{scope} --all-targets"));
        Some(format!("cargo test{scope} --no-fail-fast{}", clippy.unwrap_or_default()))
    }

    fn npm(&self) -> Option<String> {
        let manifest: serde_json::Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a test script that only fails.
        manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        Some(
            if manifest["scripts"]["lint"].is_string() { "npm test && npm run lint" } else { "npm test" }
                .into(),
        )
    }

    fn go(&self) -> Option<String> {
        let configured =
            ["yml", "yaml", "toml"].iter().any(|ending| self.has(&format!(".golangci.{ending}")));
        let lint = if configured && on_path("golangci-lint") { "golangci-lint run" } else { "go vet ./..." };
        self.has("go.mod").then(|| format!("go test ./... && {lint}"))
    }

    fn make(&self) -> Option<String> {
        let text = ["GNUmakefile", "makefile", "Makefile"]
            .iter()
            .find(|name| self.has(name))
            .map(|name| self.text(name))?;
        let targets: Vec<_> = makefile_rules(&text).into_iter().flat_map(|rule| rule.targets).collect();
        let test = ["test", "check"].into_iter().find(|name| targets.contains(name))?;
        Some(format!("make {test}{}", if targets.contains(&"lint") { " lint" } else { "" }))
    }

    fn python(&self) -> Option<String> {
        let settings = ["pyproject.toml", "setup.cfg", "tox.ini"].map(|name| self.text(name)).concat();
        let venv = [".venv", "venv"].into_iter().find(|folder| self.has(&format!("{folder}/bin/python")));
        let tool = |name: &str| match venv.map(|folder| format!("{folder}/bin/{name}")) {
            Some(path) if self.has(&path) => Some(path),
            _ => on_path(name).then(|| name.to_owned()),
        };
        let suite = ["tests", "test", "."]
            .into_iter()
            .map(|folder| (folder, self.python_files(folder, true)))
            .find(|(_, files)| !files.is_empty());
        let written_for_pytest = suite
            .iter()
            .flat_map(|(_, files)| files)
            .any(|text| !text.contains("TestCase") || text.contains("pytest"));
        let configures_pytest =
            ["[tool.pytest", "[tool:pytest]", "[pytest]"].iter().any(|section| settings.contains(section))
                || ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name));
        let runner = match suite {
            _ if written_for_pytest || configures_pytest => "pytest -q".into(),
            Some((folder, _)) if folder != "." && !self.has(&format!("{folder}/__init__.py")) => {
                format!("unittest discover -s {folder}")
            }
            Some(_) => "unittest discover".into(),
            None if ["tests", "test"].iter().any(|folder| self.has_nested_python_tests(folder)) => {
                "pytest -q".into()
            }
            None => return None,
        };
        // Without this, a package laid out under src/ is either not found, or found as an installed copy.
        let path = if self.has_python_under_src() { "PYTHONPATH=src " } else { "" };
        let python = venv.map_or_else(|| "python3".into(), |folder| format!("{folder}/bin/python"));
        let linters = [
            (
                "ruff",
                " check",
                settings.contains("[tool.ruff") || self.has("ruff.toml") || self.has(".ruff.toml"),
            ),
            ("flake8", "", settings.contains("[flake8]") || self.has(".flake8")),
        ];
        let linters = linters.into_iter().filter(|(.., configured)| *configured);
        let lint: String = linters
            .filter_map(|(name, arguments, _)| Some(format!(" && {}{arguments}", tool(name)?)))
            .collect();
        Some(format!("{path}{python} -m {runner}{lint}"))
    }

    /// The text of the Python files directly in `folder`, or of the tests among them.
    fn python_files(&self, folder: impl AsRef<Path>, tests_only: bool) -> Vec<String> {
        let wanted = |name: &str| {
            name.ends_with(".py") && (!tests_only || name.starts_with("test") || name.ends_with("_test.py"))
        };
        self.entries(folder)
            .filter(|entry| wanted(&entry.file_name().to_string_lossy()))
            .map(|entry| self.text(entry.path()))
            .collect()
    }

    fn has_nested_python_tests(&self, folder: &str) -> bool {
        self.entries(folder).any(|entry| !self.python_files(entry.path(), true).is_empty())
    }

    fn has_python_under_src(&self) -> bool {
        self.entries("src").any(|entry| {
            entry.path().join("__init__.py").exists() || entry.path().extension().is_some_and(|it| it == "py")
        })
    }

    fn entries(&self, folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten()
    }
}

fn on_path(program: &str) -> bool {
    env::var_os("PATH")
        .is_some_and(|path| env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase): pass\n";

    fn check_of(files: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        detect_check(root.path())
    }

    #[test]
    fn each_kind_of_project_gets_its_own_check() {
        let cases: [(&[(&str, &str)], &str); 11] = [
            (&[("Cargo.toml", "[package]"), ("Makefile", "test:\n\tx")], "cargo test --no-fail-fast"),
            (&[("Cargo.toml", "[workspace]")], "cargo test --workspace --no-fail-fast"),
            (
                &[("package.json", "\u{feff}{\"scripts\":{\"test\":\"x\",\"lint\":\"y\"}}\r\n")],
                "npm test && npm run lint",
            ),
            (&[("go.mod", "module m")], "go test ./... && go vet ./..."),
            (&[("Makefile", "all check: x\r\n\tx\r\n"), ("test_a.py", UNITTEST)], "make check"),
            (&[("test_a.py", UNITTEST)], "python3 -m unittest discover"),
            (&[("tests/test_a.py", UNITTEST)], "python3 -m unittest discover -s tests"),
            (&[("tests/test_a.py", "def test_a(): pass")], "python3 -m pytest -q"),
            (&[("tests/unit/test_a.py", "def test_a(): pass")], "python3 -m pytest -q"),
            (
                &[("pyproject.toml", "[tool.pytest.ini_options]"), ("src/p/__init__.py", "")],
                "PYTHONPATH=src python3 -m pytest -q",
            ),
            (
                &[("pytest.ini", ""), ("ruff.toml", ""), (".venv/bin/python", ""), (".venv/bin/ruff", "")],
                ".venv/bin/python -m pytest -q && .venv/bin/ruff check",
            ),
        ];
        for (files, check) in cases {
            assert_eq!(check_of(files).as_deref(), Some(check), "{files:?}");
        }
    }

    #[test]
    fn a_project_with_no_tests_has_no_check() {
        let placeholder = r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(
            check_of(&[("package.json", placeholder), ("Makefile", "test := 1\nall:\n\tx"), ("a.py", "")]),
            None
        );
    }
}
