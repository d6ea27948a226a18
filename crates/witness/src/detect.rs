//! Works out a project's own check from its files. Nothing is run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use coldframe_history::snapshot::Version;

use crate::oracle::makefile_rules;
use crate::runner::gradle;

/// The command that tests the project at `root`, followed by the linters that it configures.
///
/// A language's manifest outranks a Makefile, whose `test` target often needs tools that only the project's
/// own CI has.
pub fn detect_check(root: &Path) -> Option<String> {
    detect_check_in(root, &[])
}

/// The same, for the project with `versions` in place of the files on the disk.
pub fn detect_check_in(root: &Path, versions: &[Version]) -> Option<String> {
    let project = Project { root, versions };
    let packaged = ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| project.has(name));
    let python = project.python().filter(|_| packaged);
    let steps: Vec<_> = [project.cargo(), project.node(), project.go(), python, project.jvm()]
        .into_iter()
        .flatten()
        .collect();
    if steps.is_empty() { project.make().or_else(|| project.python()) } else { Some(steps.join(" && ")) }
}

struct Project<'a> {
    root: &'a Path,
    versions: &'a [Version],
}

impl Project<'_> {
    fn version(&self, name: &Path) -> Option<&Version> {
        self.versions.iter().find(|(path, _)| name.strip_prefix(".").unwrap_or(name) == path)
    }

    fn has(&self, name: impl AsRef<Path>) -> bool {
        self.version(name.as_ref()).map_or_else(|| self.root.join(&name).exists(), |(_, file)| file.is_some())
    }

    /// Empty for a file that is absent, or that is a FIFO or a device.
    fn text(&self, name: impl AsRef<Path>) -> String {
        let path = self.root.join(&name);
        let bytes = match self.version(name.as_ref()) {
            Some((_, file)) => file.as_ref().map(|(_, bytes)| bytes.clone()),
            None => path.is_file().then(|| fs::read(path).ok()).flatten(),
        };
        String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').into()
    }

    fn cargo(&self) -> Option<String> {
        let manifest = self.has("Cargo.toml").then(|| self.text("Cargo.toml"))?;
        let scope = if manifest.contains("[workspace") { " --workspace" } else { "" };
        let lints = manifest.contains("lints.clippy") || self.has("clippy.toml") || self.has(".clippy.toml");
        let clippy =
            (lints && on_path("cargo-clippy")).then(|| format!(" && cargo clippy{scope} --all-targets"));
        Some(format!("cargo test{scope} --no-fail-fast{}", clippy.unwrap_or_default()))
    }

    fn node(&self) -> Option<String> {
        let manifest: serde_json::Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a test script that only fails.
        manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        let named = manifest["packageManager"].as_str().unwrap_or_default();
        let is_used =
            |&(name, lock): &(&str, &str)| (named.starts_with(name) || self.has(lock)) && on_path(name);
        let manager = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
            .into_iter()
            .find(is_used)
            .map_or("npm", |it| it.0);
        let lint = manifest["scripts"]["lint"].as_str().map(|_| format!(" && {manager} run lint"));
        Some(format!("{manager} test{}", lint.unwrap_or_default()))
    }

    fn jvm(&self) -> Option<String> {
        let program = |wrapper: &str, plain: &str| {
            if self.has(wrapper) { format!("./{wrapper}") } else { plain.into() }
        };
        if self.has("pom.xml") {
            return Some(format!("{} --batch-mode --fail-at-end test", program("mvnw", "mvn")));
        }
        gradle::MARKS
            .iter()
            .any(|mark| self.has(mark))
            .then(|| format!("{} test --continue", program("gradlew", "gradle")))
    }

    fn go(&self) -> Option<String> {
        let configured = ["yml", "yaml", "toml"].iter().any(|ending| self.has(format!(".golangci.{ending}")));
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
        Some(format!("make {test}{}", if targets.contains(&"lint") { " && make lint" } else { "" }))
    }

    fn python(&self) -> Option<String> {
        let settings = ["pyproject.toml", "setup.cfg", "tox.ini"].map(|name| self.text(name)).concat();
        let venv = [".venv", "venv"].into_iter().find(|folder| self.has(format!("{folder}/bin/python")));
        // An environment in the project is the manager's own, and needs no manager to run.
        let managers = [
            ("uv", self.has("uv.lock")),
            ("poetry", self.has("poetry.lock") || settings.contains("[tool.poetry")),
        ];
        let manager = managers
            .into_iter()
            .find(|&(name, is_used)| is_used && venv.is_none() && on_path(name))
            .map(|it| it.0);
        let tool = |name: &str| match venv.map(|folder| format!("{folder}/bin/{name}")) {
            _ if let Some(manager) =
                manager.filter(|it| self.text(format!("{it}.lock")).contains(&format!("\"{name}\""))) =>
            {
                Some(format!("{manager} run {name}"))
            }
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
            _ if self.text("manage.py").contains("django") && !configures_pytest => "manage.py test".into(),
            _ if written_for_pytest || configures_pytest => "-m pytest -q".into(),
            Some((folder, _)) if folder != "." && !self.has(format!("{folder}/__init__.py")) => {
                format!("-m unittest discover -s {folder}")
            }
            Some(_) => "-m unittest discover".into(),
            None if ["tests", "test"].iter().any(|folder| self.has_nested_python_tests(folder)) => {
                "-m pytest -q".into()
            }
            None => return None,
        };
        // Without this, a package laid out under src/ is either not found, or found as an installed copy.
        let path =
            if manager.is_none() && self.has_python_under_src() { "PYTHONPATH=src:$PYTHONPATH " } else { "" };
        let python = venv
            .map(|folder| format!("{folder}/bin/python"))
            .or(manager.map(|it| format!("{it} run python")));
        let python = python.unwrap_or_else(|| "python3".into());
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
        Some(format!("{path}{python} {runner}{lint}"))
    }

    /// The text of the Python files directly in `folder`, or of the tests among them.
    fn python_files(&self, folder: impl AsRef<Path>, tests_only: bool) -> Vec<String> {
        let wanted = |name: &str| {
            name.ends_with(".py") && (!tests_only || name.starts_with("test") || name.ends_with("_test.py"))
        };
        let files = self
            .entries(folder)
            .filter(|path| path.file_name().is_some_and(|it| wanted(&it.to_string_lossy())));
        files.map(|path| self.text(path)).collect()
    }

    fn has_nested_python_tests(&self, folder: &str) -> bool {
        self.entries(folder).any(|path| !self.python_files(path, true).is_empty())
    }

    fn has_python_under_src(&self) -> bool {
        self.entries("src")
            .any(|path| self.has(path.join("__init__.py")) || path.extension().is_some_and(|it| it == "py"))
    }

    fn entries(&self, folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
        let folder = folder.as_ref().strip_prefix(".").unwrap_or(folder.as_ref());
        let on_disk = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        let others =
            self.versions.iter().map(|(path, _)| path.clone()).filter(|path| path.parent() == Some(folder));
        let paths: BTreeSet<_> = on_disk.map(|entry| folder.join(entry.file_name())).chain(others).collect();
        paths.into_iter().filter(|path| self.has(path))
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
        let cases: [(&[(&str, &str)], &str); 14] = [
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw --batch-mode --fail-at-end test"),
            (&[("build.gradle.kts", "")], "gradle test --continue"),
            (&[("manage.py", "import django")], "python3 manage.py test"),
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
                "PYTHONPATH=src:$PYTHONPATH python3 -m pytest -q",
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
