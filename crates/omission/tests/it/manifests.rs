//! `new-dependency`.

use crate::{forbidding, places};

/// A manifest in which the lines marked `+` are added, and the package that they bring.
const ADDITIONS: &[(&str, &str, &str)] = &[
    (
        "Cargo.toml",
        "[dependencies]\nold = \"1\"\n[target.'cfg(unix)'.dev-dependencies]\n+libc = \"1\"\n",
        "libc",
    ),
    ("Cargo.toml", "# serde later\n[workspace.dependencies]\n+old = { package = \"serde\" }\n", "serde"),
    ("web/package.json", "{\"devDependencies\": {\n+\"@a/b\": \"1\",\n\"old\": \"1\"}}", "@a/b"),
    ("package.json", "{\"dependencies\": {\n+\"x\": \"npm:@a/b@1\",\n\"old\": \"1\"}}", "@a/b"),
    ("pyproject.toml", "[project]\ndependencies = [\n\"old\",\n+\"Foo_Bar[x]>=2\",\n]\n", "foo-bar"),
    ("Cargo.toml", "[features]\n+a = [\"dep:b\"]\n[dependencies]\n+b = \"1\"\n", "b"),
    ("package.json", "{\"dependencies\": {\n\"@types/b\": \"1\"\n+,\"b\": \"1\"\n}}", "b"),
    ("pyproject.toml", "[tool.poetry.group.dev.dependencies]\n+pytest = \"*\"\n", "pytest"),
    ("Pipfile", "[packages]\n+flask = \"*\"\n", "flask"),
    ("requirements-dev.txt", "-r base.txt\n# a note\n+requests==2 ; python_version > '3'\n", "requests"),
    ("setup.py", "setup(name='a', extras_require={\n+'fast': ['ujson>=1'],\n})\n", "ujson"),
    ("setup.cfg", "[options]\ninstall_requires =\n    old\n+    attrs>=1\nzip_safe = no\n", "attrs"),
    ("go.mod", "module a\ngo 1.22\nrequire (\n+\texample.com/b v1.0.0 // indirect\n)\n", "example.com/b"),
    (
        "pom.xml",
        "<project>\n+<dependency><groupId>g</groupId><artifactId>art</artifactId></dependency>\n",
        "g:art",
    ),
    ("build.gradle.kts", "dependencies {\n+  implementation(\"g:art:1.0\")\n}\n", "g:art"),
    ("build.gradle", "dependencies {\n+  api group: 'g', name: 'art', version: '1'\n}\n", "g:art"),
];

#[test]
fn an_added_package_is_found_on_its_line() {
    for (path, marked, package) in ADDITIONS {
        let before: String = marked.split_inclusive('\n').filter(|line| !line.starts_with('+')).collect();
        let after = format!("\u{feff}{}", marked.replace("\n+", "\n").replace('\n', "\r\n"));
        let check = |rules| forbidding(rules).check(path, Some(before.as_bytes()), after.as_bytes());
        let report = check(&["new-dependency"]);
        let line = marked[..marked.rfind("\n+").unwrap()].split('\n').count() + 1;
        assert_eq!(places(&report), [(line, "new-dependency")], "{path}: {marked}");
        assert!(report.findings[0].diagnostic().contains(&format!("`{package}` is a new")), "{report:?}");
        assert_eq!(check(&[]).findings, []);
    }
}

#[test]
fn a_new_version_spelling_or_section_is_no_new_package() {
    for (path, before, after) in [
        ("Cargo.toml", "[dev-dependencies]\na = \"1\"", "[dependencies.a]\nversion = \"2\""),
        ("requirements.txt", "foo_bar==1", "Foo-Bar>=2\n# requests"),
        ("package.json", "{}", "{\"scripts\": {\"test\": \"jest\"}}"),
        ("package.json", "{\"dependencies\": {\"a\": \"1\",}}", "{\"dependencies\": {\"a\": \"1\"}}"),
        ("pom.xml", "", "<!-- <dependency><groupId>g</groupId><artifactId>a</artifactId></dependency> -->"),
    ] {
        let report = forbidding(&["new-dependency"]).check(path, Some(before.as_bytes()), after.as_bytes());
        assert_eq!((report.findings, report.notices), (vec![], vec![]), "{after}");
    }
}

#[test]
fn a_broken_manifest_gets_a_notice() {
    let report = forbidding(&["new-dependency"]).check("Cargo.toml", None, b"[dependencies");
    assert!(report.notices[0].to_string().starts_with("Cargo.toml: its dependencies were not checked"));
}
