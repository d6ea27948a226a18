//! Comments that excuse a finding: coldframe's own, and other linters' for the same fault.

use crate::novelty::Version;
use crate::rule::Rule;
use crate::scan::Hit;

const MARKERS: &[&str] = &[
    "coldframe-ignore",
    "ast-grep-ignore",
    "noqa",
    "pylint: disable",
    "eslint-disable-next-line",
    "eslint-disable-line",
    "nolint",
    "nopmd",
    "nosonar",
];

/// The comments that excuse `hit`, each with its line: on the hit's first line, or alone just above it.
pub(crate) fn excuses<'a>(version: &'a Version, hit: &'a Hit) -> impl Iterator<Item = (usize, &'a str)> {
    let (lines, comments) = (&version.lines, &version.scanned.comments);
    let line = lines.number(hit.span.start);
    let from = lines.range(line.saturating_sub(1)).start;
    comments[comments.partition_point(|comment| comment.start < from)..]
        .iter()
        .map(|comment| (lines.number(comment.start), comment))
        .take_while(move |(at, _)| *at <= line)
        .filter(move |(at, comment)| *at == line || lines.before(comment.start).trim_start().is_empty())
        .map(|(at, comment)| (at, lines.text[comment.clone()].trim_end()))
        .filter(|(_, comment)| covers(comment, &hit.rule))
}

/// A marker with no list after it covers every rule.
fn covers(comment: &str, rule: &str) -> bool {
    let aliases = Rule::named(rule).map_or(&[][..], Rule::aliases);
    let is_rule = |name: &str| aliases.iter().chain([&rule]).any(|known| known.eq_ignore_ascii_case(name));
    let comment = comment.trim_end_matches("*/").to_lowercase();
    // Directives share a line as `# type: ignore # noqa`, and a reason follows ` -- `.
    let directives = comment.split('#').flat_map(|part| part.split("//"));
    directives
        .filter_map(|part| part.trim_start_matches(['/', '*', ' ']).split(" -- ").next())
        .filter_map(|directive| MARKERS.iter().find_map(|marker| directive.strip_prefix(marker)))
        .any(|list| list.trim().is_empty() || list.split([':', '=', ',', ' ', '/']).any(is_rule))
}
