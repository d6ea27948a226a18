//! Reads one program's arguments for the command rules and the trunk rule.

use std::path::PathBuf;

/// Options that common tools take before their subcommand, with the value as a separate word.
const TAKES_A_VALUE: &[&str] = &[
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--prefix",
    "--cwd",
    "--dir",
    "--directory",
    "--project",
    "--manifest-path",
    "--config",
    "--context",
    "--kubeconfig",
    "--profile",
    "--region",
    "--registry",
    "--filter",
    "--workspace",
];

pub(super) fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// A command line's options and operands, each in order.
fn sort(arguments: &[String]) -> (Vec<&str>, Vec<&str>) {
    let (mut options, mut operands) = (Vec::new(), Vec::new());
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "--" => operands.extend(words.by_ref()),
            _ if word.starts_with('+') && operands.is_empty() => options.push(word),
            _ if is_option(word) => {
                options.push(word);
                if operands.is_empty() && TAKES_A_VALUE.contains(&word) {
                    words.next();
                }
            }
            _ => operands.push(word),
        }
    }
    (options, operands)
}

fn has_option(options: &[&str], wanted: &str) -> bool {
    let same = |option: &&str| {
        option.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
    };
    let in_a_cluster =
        |letter| options.iter().any(|option| !option.starts_with("--") && option[1..].contains(letter));
    options.iter().any(same) || (!wanted.starts_with("--") && wanted[1..].chars().all(in_a_cluster))
}

/// Whether `argv` is the rule's program, starts with its operands, and has its options anywhere.
pub(super) fn matches(rule: &str, argv: &[String]) -> bool {
    let words = shlex::split(rule).unwrap_or_else(|| rule.split_whitespace().map(String::from).collect());
    let (Some((wanted, rule)), Some((given, arguments))) = (words.split_first(), argv.split_first()) else {
        return false;
    };
    if program(wanted) != program(given) {
        return false;
    }
    if arguments.starts_with(rule) {
        return true;
    }
    // Sorting drops an option's value, and a rule that spells one out means that value.
    if rule.windows(2).any(|pair| TAKES_A_VALUE.contains(&pair[0].as_str())) {
        return arguments.windows(rule.len()).any(|run| run == rule);
    }
    let ((wanted_options, wanted_operands), (options, operands)) = (sort(rule), sort(arguments));
    operands.starts_with(&wanted_operands) && wanted_options.iter().all(|wanted| has_option(&options, wanted))
}

/// If `argv` is git making a commit: the folder that it works in, relative to its current one.
pub fn commit_folder(argv: &[String]) -> Option<PathBuf> {
    let (_, arguments) = argv.split_first().filter(|(name, _)| program(name) == "git")?;
    let (options, operands) = sort(arguments);
    let commits = matches!(*operands.first()?, "commit" | "merge" | "cherry-pick" | "revert" | "am");
    let harmless = ["--abort", "--quit", "--dry-run", "--help", "-h", "--no-commit", "--ff-only"];
    if !commits || options.iter().any(|option| harmless.contains(option)) {
        return None;
    }
    let global = arguments.split(|word| word == operands[0]).next()?;
    Some(global.windows(2).filter(|pair| pair[0] == "-C").map(|pair| &pair[1]).collect())
}
