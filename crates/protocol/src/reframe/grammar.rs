//! The little English that the idioms need. Every list is closed, and a word outside it stops a rewrite.

/// Verbs that take `-ing` by the regular rule, or by doubling if they are in [`DOUBLING`].
const VERBS: &str = "add answer apply approve ask back build bump call change check claim clean close commit confirm \
    consult continue copy create delete deploy document drop edit fetch finish fix format guess implement inspect \
    install land lint look measure merge migrate modify move open optimise optimize overwrite patch plan print proceed \
    profile publish pull push read rebase refactor release remove rename replace reply report reproduce restart retry \
    revert review rewrite run save search send ship start stop submit tag test touch try understand update upgrade use \
    validate verify write";
const DOUBLING: &str = "commit drop format plan run ship stop submit tag";
/// Verbs for which "without doing it" means "before doing it".
const PREPARING: &str = "ask back build check confirm consult format inspect lint look measure plan profile pull read \
    reproduce review run save search test understand update validate verify write";

pub(super) fn plain(word: &str) -> String {
    word.trim_matches(|c: char| ",;:.!?()\"*_".contains(c)).replace('’', "'").to_lowercase()
}

pub(super) fn among(list: &str, word: &str) -> bool {
    let word = plain(word);
    list.split_whitespace().any(|listed| listed == word)
}

pub(super) fn is_negation(word: &str) -> bool {
    among(
        "not never no none nothing nobody nowhere neither nor cannot dont avoid refrain forbidden prohibited",
        word,
    ) || plain(word).ends_with("n't")
}

pub(super) fn must_survive(word: &str) -> bool {
    let mut runs = word.split(|c: char| !c.is_alphabetic());
    word.contains('`') || runs.any(|run| run.len() > 1 && run.chars().all(char::is_uppercase))
}

pub(super) fn gerund(verb: &str) -> Option<String> {
    let verb = VERBS.split_whitespace().find(|known| known.eq_ignore_ascii_case(verb))?;
    let doubled = if among(DOUBLING, verb) { &verb[verb.len() - 1..] } else { "" };
    Some(format!("{}{doubled}ing", verb.strip_suffix('e').unwrap_or(verb)))
}

pub(super) fn preparing_verb(word: &str) -> Option<&'static str> {
    PREPARING.split_whitespace().find(|verb| gerund(verb).is_some_and(|form| form.eq_ignore_ascii_case(word)))
}

/// Words whose meaning hangs on the negation, so that they would turn with it.
pub(super) fn leans_on_negation(word: &str) -> bool {
    is_negation(word)
        || among(
            "any anything anyone anywhere anymore ever either or yet even unless until without except but",
            word,
        )
        || word.ends_with([';', ':', '?'])
        || ["-", "--", "–"].contains(&word)
        || word.contains('—')
}

/// One action, with no second clause.
pub(super) fn is_simple(words: &[&str]) -> bool {
    let joins = "and then if when while because so since as than before after just only";
    !words.iter().any(|word| among(joins, word) || word.ends_with(','))
}

/// A short noun phrase, with nothing that says how or when.
pub(super) fn is_thing(words: &[&str]) -> bool {
    let modifies = "to by with for from on at into up during through via that which what how where again too twice all \
        every both more much many a an here there now back out";
    let is_adverb = |word: &str| word.ends_with("ly") || word == "yourself";
    words.len() <= 6 && is_simple(words) && !words.iter().any(|word| among(modifies, word) || is_adverb(word))
}
