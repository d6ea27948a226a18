//! Measures how well secrets are told from plain settings, on files that have been labelled.
//!
//! `cargo run -p coldframe-guard --example detection -- PATH...` reads every file under the paths. In them,
//! `⟦…⟧` marks a secret, which counts as masked only if all of it is. `⟨…⟩` marks a plain value, which counts as
//! masked if any of it is. Each mistake is listed by file and line.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use coldframe_guard::secrets::secret_ranges;

/// A file without its marks, and where they were.
#[derive(Default)]
struct Labelled {
    text: String,
    secrets: Vec<Range<usize>>,
    plain: Vec<Range<usize>>,
}

impl Labelled {
    fn parse(marked: &str) -> Self {
        let (mut file, mut start) = (Self::default(), 0);
        for character in marked.chars() {
            match character {
                '⟦' | '⟨' => start = file.text.len(),
                '⟧' => file.secrets.push(start..file.text.len()),
                '⟩' => file.plain.push(start..file.text.len()),
                _ => file.text.push(character),
            }
        }
        file
    }
}

#[derive(Default)]
struct Share {
    masked: u32,
    all: u32,
}

impl Share {
    fn count(&mut self, is_masked: bool) {
        self.masked += u32::from(is_masked);
        self.all += 1;
    }

    fn print(&self, what: &str) {
        let percent = 100.0 * f64::from(self.masked) / f64::from(self.all.max(1));
        println!("{what} masked: {} of {} ({percent:.2}%)", self.masked, self.all);
    }
}

#[derive(Default)]
struct Totals {
    files: u32,
    secrets: Share,
    plain: Share,
}

impl Totals {
    fn visit(&mut self, path: &Path) -> io::Result<()> {
        let about = |cause: io::Error| io::Error::other(format!("{}: {cause}", path.display()));
        if path.is_dir() {
            let entries = fs::read_dir(path).map_err(about)?.map(|entry| Ok(entry?.path()));
            let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
            entries.sort();
            return entries.iter().try_for_each(|entry| self.visit(entry));
        }
        self.add(path, &Labelled::parse(&fs::read_to_string(path).map_err(about)?));
        Ok(())
    }

    fn add(&mut self, path: &Path, file: &Labelled) {
        let masked = secret_ranges(path, file.text.as_bytes());
        let is_masked = |at: usize| masked.iter().any(|range| range.contains(&at));
        let report = |mistake: &str, value: &Range<usize>| {
            println!("{}:{}: {mistake}", path.display(), file.text[..value.start].split('\n').count());
        };
        self.files += 1;
        for value in &file.secrets {
            let is_hidden = value.clone().all(is_masked);
            self.secrets.count(is_hidden);
            if !is_hidden {
                report("a secret shows", value);
            }
        }
        for value in &file.plain {
            let is_changed = value.clone().any(is_masked);
            self.plain.count(is_changed);
            if is_changed {
                report("a plain value is masked", value);
            }
        }
    }
}

fn main() -> ExitCode {
    let paths: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        eprintln!("usage: detection PATH...");
        return ExitCode::FAILURE;
    }
    let mut totals = Totals::default();
    if let Err(error) = paths.iter().try_for_each(|path| totals.visit(path)) {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    println!("files: {}", totals.files);
    totals.secrets.print("secrets");
    totals.plain.print("plain values");
    ExitCode::SUCCESS
}
