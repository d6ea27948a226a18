//! The idioms: what follows "don't" or "never", and its affirmative form. The first that fits decides.

use super::grammar::{among, gerund, is_simple, is_thing, leans_on_negation, plain, preparing_verb};

/// Holes: `REST` is any words, `THING` a noun phrase, `ACT` a verb phrase, `PREPARING` one in `-ing`, `AMOUNT`
/// starts with a number, and `WHEN` is one clause. In a result, `ACTING` and `PREPARE` are the other forms.
pub(super) const IDIOMS: &[(&str, &str)] = &[
    ("forget to REST", "remember to REST"),
    ("forget that REST", "remember that REST"),
    ("forget about THING", "keep THING in mind"),
    ("forget THING", "remember THING"),
    ("fail to REST", "be sure to REST"),
    ("omit to REST", "be sure to REST"),
    ("neglect to REST", "take care to REST"),
    ("hesitate to REST", "feel free to REST"),
    ("be afraid to REST", "feel free to REST"),
    ("lose sight of THING", "keep THING in view"),
    ("lose track of THING", "keep track of THING"),
    ("leave out THING", "include THING"),
    ("omit THING", "include THING"),
    ("ignore THING", "pay attention to THING"),
    ("overlook THING", "pay attention to THING"),
    ("exceed THING", "stay within THING"),
    ("stop until WHEN", "keep going until WHEN"),
    ("give up until WHEN", "keep going until WHEN"),
    ("give up", "keep going"),
    ("rush", "take your time"),
    ("be verbose", "be concise"),
    ("be vague", "be specific"),
    ("repeat yourself", "say each thing once"),
    ("make things up", "stick to the facts"),
    ("break the build", "keep the build working"),
    ("break the tests", "keep the tests passing"),
    ("commit directly", "commit to TRUNK"),
    ("commit directly to OTHER", "commit to TRUNK instead of OTHER"),
    ("ACT without first PREPARING", "PREPARE before ACTING"),
    ("ACT without PREPARING", "PREPARE before ACTING"),
    ("ACT until WHEN", "wait until WHEN before ACTING"),
    ("ACT unless WHEN", "ACT only if WHEN"),
    ("ACT before WHEN", "ACT only after WHEN"),
    ("ACT more than AMOUNT", "ACT at most AMOUNT"),
    ("ACT fewer than AMOUNT", "ACT at least AMOUNT"),
    ("ACT less than AMOUNT", "ACT at least AMOUNT"),
    ("ACT anything but THING", "ACT only THING"),
    ("ACT anything except THING", "ACT only THING"),
    ("ACT anything other than THING", "ACT only THING"),
    ("ACT outside of THING", "ACT only inside THING"),
    ("ACT outside THING", "ACT only inside THING"),
    ("modify THING", "leave THING unchanged"),
    ("change THING", "leave THING unchanged"),
    ("edit THING", "leave THING unchanged"),
    ("touch THING", "leave THING alone"),
    ("delete THING", "keep THING"),
    ("remove THING", "keep THING"),
    ("disable THING", "keep THING enabled"),
];

const OPENINGS: &[&str] = &[
    "don't",
    "do not",
    "never",
    "you must not",
    "you must never",
    "you should not",
    "you should never",
    "you shouldn't",
];

/// Idioms are short, and the search for a hole's end is quadratic.
const LONGEST: usize = 60;

type Holes<'a> = Vec<(&'static str, &'a [&'a str])>;

pub(super) fn rewrite(words: &[&str], trunk: Option<&str>) -> Option<String> {
    let (polite, words) = strip(words, "please").map_or(("", words), |rest| ("please ", rest));
    let words =
        OPENINGS.iter().find_map(|opening| strip(words, opening)).filter(|rest| rest.len() <= LONGEST)?;
    IDIOMS.iter().find_map(|(pattern, result)| {
        let mut holes = Holes::new();
        fit(&pattern.split(' ').collect::<Vec<_>>(), words, &mut holes).then_some(())?;
        Some(format!("{polite}{}", fill(result, &holes, trunk)?))
    })
}

fn strip<'a>(words: &'a [&'a str], phrase: &str) -> Option<&'a [&'a str]> {
    phrase.split(' ').try_fold(words, |words, wanted| {
        words
            .split_first()
            .filter(|(word, _)| word.replace('’', "'").eq_ignore_ascii_case(wanted))
            .map(|(_, rest)| rest)
    })
}

fn fit<'a>(pattern: &[&'static str], words: &'a [&'a str], holes: &mut Holes<'a>) -> bool {
    let Some((&part, pattern)) = pattern.split_first() else { return words.is_empty() };
    if part.starts_with(char::is_lowercase) {
        return strip(words, part).is_some_and(|rest| fit(pattern, rest, holes));
    }
    let lengths = if pattern.is_empty() { words.len().max(1) } else { 1 }..=words.len();
    let taken = lengths
        .map(|length| words.split_at(length))
        .find(|(taken, rest)| suits(part, taken) && fit(pattern, rest, holes));
    holes.extend(taken.map(|(taken, _)| (part, taken)));
    taken.is_some()
}

fn suits(hole: &str, words: &[&str]) -> bool {
    let counts = || {
        words[0].starts_with(|c: char| c.is_ascii_digit())
            || among("once twice one two three four five ten", words[0])
    };
    let fits = match hole {
        "THING" => is_thing(words),
        "OTHER" => words.len() == 1,
        "ACT" => gerund(words[0]).is_some() && is_simple(words),
        "PREPARING" => preparing_verb(words[0]).is_some() && is_simple(words),
        "AMOUNT" => counts() && is_simple(words),
        "WHEN" => is_simple(words),
        _ => true,
    };
    fits && !words.iter().any(|word| leans_on_negation(word))
}

fn fill(result: &str, holes: &Holes<'_>, trunk: Option<&str>) -> Option<String> {
    let hole = |name: &str| holes.iter().find(|(hole, _)| *hole == name).map(|(_, words)| *words);
    let with_verb = |verb: &str, rest: &[&str]| [&[verb], rest].concat().join(" ");
    // "It" has to come after the thing that it stands for.
    let refers_back = |words: &[&str]| words.iter().any(|word| among("it them its their they it's", word));
    let result = match result {
        "PREPARE before ACTING" if refers_back(hole("PREPARING")?) => "before ACTING , PREPARE",
        "wait until WHEN before ACTING" if refers_back(hole("WHEN")?) => "before ACTING , wait until WHEN",
        _ => result,
    };
    let mut text = String::new();
    for part in result.split(' ') {
        let filled = match part {
            "ACTING" => hole("ACT").and_then(|act| Some(with_verb(&gerund(act[0])?, &act[1..])))?,
            "PREPARE" => {
                let words = hole("PREPARING")?;
                let words = words.strip_suffix(&["first"]).unwrap_or(words);
                with_verb(preparing_verb(words[0])?, &words[1..])
            }
            "TRUNK" => {
                let ruled_out = |trunk: &&str| {
                    hole("OTHER")
                        .is_some_and(|other| plain(other[0]).trim_matches('`') == trunk.to_lowercase())
                };
                format!("`{}`", trunk.filter(|trunk| !ruled_out(trunk) && !trunk.contains('`'))?)
            }
            _ => hole(part).map_or(part.to_owned(), |words| words.join(" ")),
        };
        text.extend([if text.is_empty() || part == "," { "" } else { " " }, &filled]);
    }
    Some(text)
}
