//! Shows a past task to the editor again, from its journal.

use agent_client_protocol::v1::schema::{ContentChunk, SessionUpdate};
use coldframe_protocol::{Closure, Effect, Event, Input, Record, Wait, confirmations};

use super::editor::Editor;
use super::link::Link;
use super::markdown;
use crate::{FrontEnd, Update};

pub fn retell(records: Vec<Record>, link: &Link) {
    let invitation = match records.last() {
        None | Some(Record::Effect(Effect::Close(_))) => None,
        Some(Record::Effect(Effect::Wait(wait))) => Some(markdown::invitation(wait)),
        Some(_) => Some(markdown::invitation(&Wait::Interrupted)),
    };
    let (mut editor, mut id, mut at_gate) = (Editor::new(link), String::new(), None);
    let user_said = |text: String| link.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.into())));
    let tool = |(tool, subject)| Update::Tool { tool, subject };
    let confirmations = confirmations(&records);
    for (place, record) in records.into_iter().enumerate() {
        match record {
            Record::Opened(opening) => {
                id = opening.id;
                user_said(opening.request);
            }
            Record::Event(Event::Input(
                Input::Revise { text }
                | Input::ChangeTask { text }
                | Input::Edit { text }
                | Input::Say { text },
            )) => user_said(text),
            Record::Event(Event::Replied { reply, .. }) if !reply.turn.calls.is_empty() => {
                editor.show(&Update::Said { text: reply.turn.text });
            }
            Record::Event(Event::Observed(seen)) => {
                editor.show(&Update::Output {
                    text: seen.text,
                    failed: seen.failed || !seen.refusals.is_empty(),
                });
                seen.refusals.into_iter().for_each(|refusal| editor.show(&Update::Refusal(refusal)));
            }
            Record::Event(Event::Verified { verification, .. }) => {
                verification.runs.into_iter().for_each(|run| editor.show(&Update::Witness(run)));
                verification.refusals.into_iter().for_each(|refusal| editor.show(&Update::Refusal(refusal)));
            }
            Record::Effect(Effect::Look(look)) => editor.show(&tool(look.headline())),
            Record::Effect(Effect::Act { act, .. }) => editor.show(&tool(act.headline())),
            Record::Effect(Effect::Wait(Wait::Gate(draft))) => {
                at_gate = Some(draft.artifact);
                editor.show(&Update::Gate(draft.into()));
            }
            Record::Effect(Effect::Wait(Wait::Question { text })) => editor.show(&Update::Question { text }),
            Record::Effect(Effect::Wait(Wait::Stopped { refusal })) => editor.show(&Update::Refusal(refusal)),
            Record::Effect(Effect::Close(Closure { outcome, summary, .. })) => {
                let mut result = coldframe_driver::empty_result(outcome);
                (result.id, result.summary) = (id.clone(), summary);
                editor.show(&Update::Result(result));
            }
            _ => {}
        }
        if let Some((artifact, &by)) = at_gate.zip(confirmations.get(&place)) {
            editor.show(&Update::Confirmed { artifact, by });
        }
    }
    invitation.into_iter().for_each(|invitation| editor.paragraph(invitation));
}
