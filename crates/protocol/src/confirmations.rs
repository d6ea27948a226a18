//! Who confirmed each gate of a past task.

use std::collections::BTreeMap;

use crate::{Confirmer, Event, Input, Record, Task};

/// The records that confirmed the draft then at the gate, by their places in the journal.
pub fn confirmations(records: &[Record]) -> BTreeMap<usize, Confirmer> {
    // Only the task can tell whether words were a yes, so it is run again as far as the last of them.
    let last_words =
        records.iter().rposition(|it| matches!(it, Record::Event(Event::Input(Input::Say { .. }))));
    let mut task = match (records.first(), last_words) {
        (Some(Record::Opened(opening)), Some(_)) => Some(Task::open(opening.clone())),
        _ => None,
    };
    let mut found = BTreeMap::new();
    for (place, record) in records.iter().enumerate() {
        let Record::Event(event) = record else { continue };
        task.take_if(|task| {
            Some(place) > last_words && task.gate().is_none() || task.handle(event.clone()).is_err()
        });
        let by = match (event, task.as_mut().and_then(Task::take_confirmation)) {
            (Event::Input(Input::Confirm { by, .. }), _) => Some(*by),
            (_, confirmation) => confirmation.map(|(_, by)| by),
        };
        found.extend(by.map(|by| (place, by)));
    }
    found
}
