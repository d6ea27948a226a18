//! `new-dependency`: reads the packages that a manifest lists, before and after.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::novelty::{Diff, Version};
use crate::rule::Rule;
use crate::scan::Hit;

type Names = Result<Vec<String>, String>;

#[derive(Clone, Copy)]
pub(crate) struct Manifest {
    read: fn(&str) -> Names,
    /// Python's package names ignore case, and take `-`, `_` and `.` for one another.
    is_python: bool,
}

impl Manifest {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_lowercase();
        let is_requirements = (name.ends_with(".txt") || name.ends_with(".in"))
            && (name.contains("requirements") || path.parent()?.ends_with("requirements"));
        let (read, is_python): (fn(&str) -> Names, _) = match name.as_str() {
            "cargo.toml" => (cargo, false),
            "package.json" => (npm, false),
            "go.mod" => (go, false),
            "pom.xml" => (maven, false),
            "build.gradle" | "build.gradle.kts" | "libs.versions.toml" => (gradle, false),
            "pyproject.toml" | "pipfile" => (pyproject, true),
            "setup.py" => (setup_script, true),
            "setup.cfg" => (setup_config, true),
            _ if is_requirements => (requirements, true),
            _ => return None,
        };
        Some(Self { read, is_python })
    }

    /// Adds a hit to each version for every package that only it lists.
    pub(crate) fn compare(self, old: &mut Version, new: &mut Version, diff: &Diff) {
        let [before, after] = [&*old, &*new].map(|version| match version.lines.text.trim() {
            "" => Ok(BTreeSet::new()),
            _ => (self.read)(version.lines.text)
                .map(|names| names.iter().map(|name| self.fold(name)).collect()),
        });
        match (before, after) {
            (_, Err(cause)) => {
                new.scanned.notices.push(format!("its dependencies were not checked: {cause}"))
            }
            (Ok(before), Ok(after)) => {
                self.locate(old, before.difference(&after), |_| true);
                self.locate(new, after.difference(&before), |line| diff.unchanged(line, line).is_none());
            }
            // The old version is broken, so all that can be asked is whether it had the name.
            (Err(_), Ok(after)) => {
                let before = self.fold(old.lines.text);
                let added = after.iter().filter(|name| mentions(&before, name).next().is_none());
                self.locate(new, added, |_| true);
            }
        }
    }

    /// Keeps byte offsets as they are.
    fn fold(self, text: &str) -> String {
        if self.is_python { text.to_ascii_lowercase().replace(['_', '.'], "-") } else { text.into() }
    }

    fn locate<'n>(
        self,
        version: &mut Version,
        names: impl Iterator<Item = &'n String>,
        is_changed: impl Fn(usize) -> bool,
    ) {
        let text = self.fold(version.lines.text);
        for name in names {
            // Maven spells the group and the artifact on different lines.
            let shown = if text.contains(name) { name } else { name.rsplit(':').next().unwrap_or(name) };
            // Scripts, features and comments mention it too; its own entry tends to open a line.
            let rank = |at: &usize| {
                let lead = version.lines.before(*at).trim_start();
                (!is_changed(version.lines.number(*at)), lead.starts_with(['#', '/']), lead.len())
            };
            let best = mentions(&text, shown).min_by_key(rank);
            let span = best.map_or(0..0, |start| start..start + shown.len());
            let message =
                format!("`{name}` is a new dependency; remove it and use what the project already has");
            let rule = Rule::NewDependency.name().into();
            version.scanned.hits.push(Hit { rule, message, context: span.clone(), span, scope: 0..0 });
        }
    }
}

fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

/// Where `name` stands as a whole word.
fn mentions<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> {
    let joins = |character| character == '/' || character != '.' && is_name_char(character);
    let found = text.match_indices(name).map(|(at, _)| at);
    found.filter(move |at| !text[..*at].ends_with(joins) && !text[at + name.len()..].starts_with(joins))
}

fn toml(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|error| error.message().into())
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn values(table: &Value) -> impl Iterator<Item = &Value> {
    entries(table).map(|(_, value)| value)
}

fn cargo(text: &str) -> Names {
    let root = toml(text)?;
    let owners = [&root, &root["workspace"]].into_iter().chain(values(&root["target"]));
    let tables = owners.flat_map(entries).filter(|(key, _)| key.ends_with("dependencies"));
    let listed = tables.flat_map(|(_, table)| entries(table));
    Ok(listed.map(|(key, entry)| entry["package"].as_str().unwrap_or(key).into()).collect())
}

fn npm(text: &str) -> Names {
    let root: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let tables = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    let package =
        |(key, version): (&String, &Value)| match version.as_str().and_then(|v| v.strip_prefix("npm:")) {
            Some(alias) => alias[..alias.rfind('@').filter(|at| *at > 0).unwrap_or(alias.len())].to_string(),
            None => key.clone(),
        };
    Ok(tables.into_iter().flat_map(|table| entries(&root[table])).map(package).collect())
}

fn go(text: &str) -> Names {
    let mut names = Vec::new();
    let mut in_block = false;
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or(line).replace('(', " ( ");
        match code.split_whitespace().collect::<Vec<_>>()[..] {
            ["require", "("] => in_block = true,
            [")"] => in_block = false,
            ["require", module, _] => names.push(module.trim_matches('"').into()),
            [module, _] if in_block => names.push(module.trim_matches('"').into()),
            _ => {}
        }
    }
    Ok(names)
}

fn maven(text: &str) -> Names {
    let code: String = text.split("-->").map(|part| part.split("<!--").next().unwrap_or(part)).collect();
    let coordinates = |element: &str| {
        let own = match (element.split_once("<exclusions>"), element.split_once("</exclusions>")) {
            (Some((head, _)), Some((_, tail))) => [head, tail].concat(),
            _ => element.into(),
        };
        let tag = |name: &str| Some(own.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim());
        Some(format!("{}:{}", tag("groupId")?, tag("artifactId")?))
    };
    let elements = code.split("<dependency>").skip(1).filter_map(|rest| rest.split("</dependency>").next());
    Ok(elements.filter_map(coordinates).collect())
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split(['"', '\'']).skip(1).step_by(2)
}

/// Build scripts are programs, so this takes whatever is written as coordinates.
fn gradle(text: &str) -> Names {
    let coordinates = |line: &str| {
        let is_name = |part: &&str| part.starts_with(char::is_alphabetic) && part.chars().all(is_name_char);
        if line.contains("group") && line.contains("name") {
            let after = |key| quoted(line.split_once(key)?.1).next().filter(is_name);
            return Some(format!("{}:{}", after("group")?, after("name")?));
        }
        quoted(line).find_map(|literal| {
            let mut parts = literal.split(':');
            Some(format!("{}:{}", parts.next().filter(is_name)?, parts.next().filter(is_name)?))
        })
    };
    let code = text.lines().filter(|line| !line.trim_start().starts_with(['/', '*', '#']));
    Ok(code.filter_map(coordinates).collect())
}

/// The package in one requirement, such as `requests[socks]>=2`. One given only by address is named by it.
fn requirement(line: &str) -> Option<String> {
    let line = line.trim().trim_start_matches("-e ").trim_start_matches("--editable ");
    let first = line.split_whitespace().next().filter(|word| word.starts_with(char::is_alphanumeric))?;
    let name = first.split(|character| !is_name_char(character)).next()?;
    Some(if first[name.len()..].starts_with(['+', ':']) { first } else { name }.into())
}

fn requirements(text: &str) -> Names {
    Ok(text.lines().filter_map(requirement).collect())
}

fn pyproject(text: &str) -> Names {
    let root = toml(text)?;
    let (project, tool) = (&root["project"], &root["tool"]);
    let lists =
        [&project["dependencies"], &root["build-system"]["requires"], &tool["uv"]["dev-dependencies"]];
    let groups =
        [&project["optional-dependencies"], &root["dependency-groups"], &tool["pdm"]["dev-dependencies"]];
    let listed =
        lists.into_iter().chain(groups.into_iter().flat_map(values)).filter_map(Value::as_array).flatten();
    let poetry = &tool["poetry"];
    let tables =
        [&poetry["dependencies"], &poetry["dev-dependencies"], &root["packages"], &root["dev-packages"]];
    let keyed = tables.into_iter().chain(values(&poetry["group"]).map(|group| &group["dependencies"]));
    let names = listed.filter_map(Value::as_str).chain(keyed.flat_map(entries).map(|(key, _)| key.as_str()));
    Ok(names.filter_map(requirement).filter(|name| name != "python").collect())
}

/// The lists written out as `install_requires=[…]` and the like.
fn setup_script(text: &str) -> Names {
    let mut names = Vec::new();
    for key in ["install_requires", "setup_requires", "tests_require", "extras_require"] {
        for (at, _) in text.match_indices(key) {
            let value = text[at + key.len()..].trim_start_matches([' ', '=', ':', '"', '\'']);
            names.extend(listed_strings(value).into_iter().filter_map(requirement));
        }
    }
    Ok(names)
}

/// The strings in the literal that starts `code`, less the keys of a dictionary.
fn listed_strings(mut code: &str) -> Vec<&str> {
    let (mut strings, mut depth) = (Vec::new(), 0);
    while let Some(first) = code.chars().next() {
        code = &code[first.len_utf8()..];
        match first {
            '[' | '{' | '(' => depth += 1,
            ']' | '}' | ')' => depth -= 1,
            '#' => code = code.split_once('\n').map_or("", |(_, rest)| rest),
            '"' | '\'' if let Some((string, rest)) = code.split_once(first) => {
                strings.extend((!rest.trim_start().starts_with(':')).then_some(string));
                code = rest;
            }
            _ => {}
        }
        if depth <= 0 {
            break;
        }
    }
    strings
}

fn setup_config(text: &str) -> Names {
    let (mut names, mut section, mut in_list) = (Vec::new(), "", false);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let mut value = line;
        if line.starts_with('[') {
            section = line.trim();
        } else if !line.starts_with([' ', '\t']) {
            let key;
            (key, value) = line.split_once('=').unwrap_or_default();
            in_list = section == "[options.extras_require]"
                || matches!(key.trim(), "install_requires" | "setup_requires" | "tests_require");
        }
        names.extend(requirement(value).filter(|_| in_list));
    }
    Ok(names)
}
