use coldframe_floor::redact::Redactor;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::snapshot::fixture::Project;

fn journal_of(project: &Project, records: &[&str]) -> TaskDir {
    let task = project.task();
    let (mut journal, _) = Journal::open::<String>(&task).unwrap();
    for record in records {
        journal.append(&Redactor::default().text(record)).unwrap();
    }
    task
}

fn records(task: &TaskDir) -> Vec<String> {
    Journal::verify(task).unwrap().into_iter().map(|entry| entry.record).collect()
}

fn fault(task: &TaskDir) -> Fault {
    Journal::open::<String>(task).unwrap_err().fault
}

#[test]
fn records_come_back_in_order_with_the_same_head() {
    let project = Project::new();
    let task = journal_of(&project, &["one", "two\nlines"]);
    let (journal, entries) = Journal::open::<String>(&task).unwrap();
    assert_eq!(journal.head(), entries[1].hash);
    assert_eq!(records(&task), ["one", "two\nlines"]);
    assert_eq!(Journal::read::<String>(&project.task()).unwrap(), []);
}

#[test]
fn a_last_line_torn_at_any_byte_is_dropped_and_work_goes_on() {
    let project = Project::new();
    let task = journal_of(&project, &["one", "two"]);
    let path = Journal::path(&task);
    let (whole, seal) = (fs::read(&path).unwrap(), fs::read(seal_path(&path)).unwrap());
    for end in (memchr::memchr(b'\n', &whole).unwrap() + 2..whole.len()).step_by(7) {
        fs::write(&path, &whole[..end]).unwrap();
        fs::write(seal_path(&path), &seal).unwrap();
        assert!(matches!(Journal::verify::<String>(&task).unwrap_err().fault, Fault::CutOff { .. }));
        let (mut journal, _) = Journal::open::<String>(&task).unwrap();
        journal.append(&Redactor::default().text("3")).unwrap();
        assert_eq!(records(&task), ["one", "3"]);
    }
}

#[test]
fn a_change_to_any_byte_is_noticed() {
    let project = Project::new();
    let task = journal_of(&project, &["one", "two"]);
    let path = Journal::path(&task);
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut edited = whole.clone();
        edited[at] ^= 1;
        fs::write(&path, edited).unwrap();
        assert!(Journal::verify::<String>(&task).is_err(), "byte {at}");
    }
}

#[test]
fn a_missing_line_tail_or_seal_is_noticed() {
    let project = Project::new();
    let task = journal_of(&project, &["one", "two", "three"]);
    let path = Journal::path(&task);
    let whole = fs::read_to_string(&path).unwrap();
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    fs::write(&path, [lines[0], lines[2]].concat()).unwrap();
    assert!(matches!(fault(&task), Fault::Altered(2)));
    fs::write(&path, lines[..2].concat()).unwrap();
    assert!(matches!(fault(&task), Fault::CutOff { sealed: 3, found: 2 }));
    fs::copy(Journal::path(&journal_of(&project, &["a", "b", "c"])), &path).unwrap();
    assert!(matches!(fault(&task), Fault::Altered(3)));
    fs::remove_file(seal_path(&path)).unwrap();
    assert!(matches!(fault(&task), Fault::Unsealed));
    assert_eq!(Journal::read_file::<String>(&path).unwrap().len(), 3);
}

#[test]
fn lines_written_just_before_a_kill_count() {
    let project = Project::new();
    let task = journal_of(&project, &["one"]);
    let (mut journal, _) = Journal::open::<String>(&task).unwrap();
    journal.append(&Redactor::default().text("two")).unwrap();
    std::mem::forget(journal);
    assert_eq!(records(&task), ["one", "two"]);
}

#[test]
fn a_newer_format_is_named() {
    let project = Project::new();
    let task = journal_of(&project, &[]);
    fs::write(Journal::path(&task), "{\"version\":2,\"shape\":\"new\"}\n").unwrap();
    assert!(matches!(fault(&task), Fault::Newer(2)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_damage_gives_an_error_or_true_records(
        written in prop::collection::vec(any::<String>(), 1..4),
        at: prop::sample::Index,
        cut in 0..200usize,
        junk: Vec<u8>,
    ) {
        let (mut bytes, mut chain) = (Vec::new(), Chain::start());
        for record in &written {
            let (line, next) = chain.extend(Timestamp::UNIX_EPOCH, record).unwrap();
            bytes.extend(line);
            chain = next;
        }
        let at = at.index(bytes.len());
        bytes.splice(at..bytes.len().min(at + cut), junk);
        let entries = Scan::<String>::new(&bytes).map(|scan| scan.entries).unwrap_or_default();
        prop_assert!(written.starts_with(&entries.into_iter().map(|entry| entry.record).collect::<Vec<_>>()));
    }
}
