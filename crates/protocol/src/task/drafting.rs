//! Drafts the Prompt and the Plan. Only reading and searching happen here.

use std::mem;

use coldframe_floor::policy::Restrictions;

use super::{Stage, Task, Terms, extend};
use crate::call::{Operation, Reply};
use crate::prompts::{self, Brief};
use crate::reply::{self, Enactment};
use crate::tools::{Kit, Signal, Tool};
use crate::transcript::Transcript;
use crate::{Artifact, Draft, Effect, Outcome, Proposal, Wait};

/// Reads and searches that one Plan may use.
const LOOKS: u32 = 16;
/// Replies that one draft may take, so a model that only calls tools comes to an end.
const ROUNDS: u32 = LOOKS + 8;

#[derive(Debug, Clone)]
pub(super) struct Drafting {
    artifact: Artifact,
    pub transcript: Transcript,
    restrictions: Restrictions,
    proposal: Proposal,
    pub looks: u32,
    rounds: u32,
    /// Text that came with tool calls. It is the draft if the model then has nothing to add.
    early_text: String,
    /// A finished Plan that awaits its comparison with the exclusions.
    candidate: Option<String>,
    /// Exclusions that an earlier attempt enacted. The attempt itself is gone.
    enacted: Vec<String>,
    /// Where a failed revision goes back to.
    fallback: Option<(Draft, Terms)>,
}

impl Drafting {
    fn kit(&self) -> Kit {
        match self.artifact {
            Artifact::Prompt => Kit::Prompt,
            Artifact::Plan => Kit::Plan,
        }
    }
}

impl Task {
    pub(super) fn begin_draft(&mut self, artifact: Artifact, fallback: Option<(Draft, Terms)>) {
        self.stage = Stage::Drafting(Box::new(Drafting {
            artifact,
            transcript: Transcript::default(),
            restrictions: self.terms.restrictions(),
            proposal: Proposal::default(),
            looks: 0,
            rounds: 0,
            early_text: String::new(),
            candidate: None,
            enacted: Vec::new(),
            fallback,
        }));
    }

    pub(super) fn abandon_revision(&mut self) {
        let Stage::Drafting(drafting) = &mut self.stage else { return };
        if let Some((draft, terms)) = drafting.fallback.take() {
            self.note(format!("The revision was not made, so {} v{} stands.", draft.artifact, draft.version));
            self.terms = terms;
            self.stage = Stage::Gate(draft);
        }
    }

    pub(super) fn drafting_effect(&self, drafting: &Drafting) -> Effect {
        let prompt = self.terms.prompt.as_ref().map(|prompt| &prompt.draft.text);
        if let Some(plan) = &drafting.candidate {
            let brief = Brief::default().with("prompt", prompt).with("plan", [plan]);
            return Effect::Call(self.one_shot(Operation::Compare, prompts::COMPARE, brief.finish()));
        }
        if let Some(Ok(Tool::Look(look))) =
            drafting.transcript.pending().map(|(_, call)| drafting.kit().parse(call))
        {
            return Effect::Look(look);
        }
        let rewrite = self.terms.rewrites.get(&drafting.artifact);
        let (operation, system, brief) = match drafting.artifact {
            Artifact::Prompt => {
                let brief = Brief::default().with("request", [&self.request]).with("user_rewrite", rewrite);
                (Operation::Prompt, prompts::PROMPT, brief.with("requested_change", &self.terms.changes))
            }
            Artifact::Plan if self.survey.is_none() => return Effect::Survey,
            Artifact::Plan => {
                let brief = self
                    .surroundings(&self.terms.restrictions())
                    .with("confirmed_prompt", prompt)
                    .with("user_rewrite", rewrite)
                    .with("approach_remark", &self.terms.remarks)
                    .with("meet_with_zero_steps", &drafting.enacted);
                (Operation::Plan, prompts::PLAN, brief)
            }
        };
        let messages = drafting.transcript.messages(brief.with("user_said", &self.terms.said).finish());
        Effect::Call(self.request(
            operation,
            system,
            messages,
            drafting.kit().specs(&self.settings.known_rules),
        ))
    }

    /// What the planner and the executor are both told about where they work.
    pub(super) fn surroundings(&self, confirmed: &Restrictions) -> Brief {
        let mut enforced = self.settings.restrictions.clone();
        extend(&mut enforced, confirmed);
        let survey = self.survey.as_ref();
        Brief::default()
            .with("operator_guidance", &self.settings.guidance)
            .with("project_notes", survey.and_then(|survey| survey.notes.as_ref()))
            .with("files", survey.map(|survey| &survey.outline))
            .with("project_check", self.check())
            .with("network", self.settings.offline.then_some("Execution is offline."))
            .with("enforced", [prompts::describe(&enforced)])
    }

    pub(super) fn take_draft_reply(&mut self, mut reply: Reply) {
        let Stage::Drafting(drafting) = &mut self.stage else { return };
        if reply.turn.calls.is_empty() && reply.turn.text.trim().is_empty() && !reply.truncated {
            reply.turn.text = mem::take(&mut drafting.early_text);
        }
        let Some(turn) = self.usable(reply) else { return };
        let compare =
            self.terms.prompt.as_ref().is_some_and(|prompt| reply::has_exclusions(&prompt.draft.text));
        let Stage::Drafting(drafting) = &mut self.stage else { return };
        drafting.rounds += 1;
        if turn.calls.is_empty() && compare {
            drafting.candidate = Some(turn.text);
        } else if turn.calls.is_empty() {
            self.present(turn.text, Vec::new());
        } else if drafting.rounds < ROUNDS {
            drafting.early_text.clone_from(&turn.text);
            drafting.transcript.push(turn);
        } else {
            drafting.rounds = 0;
            let message = format!("the model made {ROUNDS} replies and wrote no {}", drafting.artifact);
            self.halt(Wait::Fault { message });
        }
    }

    /// Answers the pending tool call if that takes no IO, and says whether it did.
    pub(super) fn answer_drafting_signal(&mut self) -> bool {
        let Stage::Drafting(drafting) = &mut self.stage else { return false };
        let Some((_, call)) = drafting.transcript.pending() else { return false };
        let recorded =
            format!("Recorded for the gate. Reply with the whole {} when it is ready.", drafting.artifact);
        let answer = match drafting.kit().parse(call) {
            Ok(Tool::Look(_)) if drafting.looks < LOOKS => return false,
            Ok(Tool::Signal(Signal::Restrict(more))) => {
                match more_restrictions(more, &self.settings.known_rules) {
                    Ok(more) => {
                        extend(&mut drafting.restrictions, &more);
                        recorded
                    }
                    Err(mistake) => mistake,
                }
            }
            Ok(Tool::Signal(Signal::Propose(Proposal { no_red_because: Some(_), .. })))
                if self.settings.require_red =>
            {
                "Policy asks for a failing test with every change, so plan one.".into()
            }
            Ok(Tool::Signal(Signal::Propose(proposal))) => {
                drafting.proposal.may_edit.extend(proposal.may_edit);
                let reason = proposal.no_red_because.filter(|reason| !reason.trim().is_empty());
                drafting.proposal.no_red_because = reason.or(drafting.proposal.no_red_because.take());
                recorded
            }
            Ok(Tool::Signal(Signal::Ask { question })) => {
                self.pause = Some(Wait::Question { text: question });
                return true;
            }
            Ok(Tool::Signal(Signal::GiveUp { reason })) => {
                self.close(Outcome::GaveUp, reason);
                return true;
            }
            Ok(_) => "Reading for this Plan is used up. Write it now; execution can read more.".into(),
            Err(mistake) => mistake,
        };
        drafting.transcript.answer(answer);
        true
    }

    /// `verdict` is `None` when the comparison could not be made.
    pub(super) fn take_comparison(&mut self, verdict: Option<&str>) {
        let Stage::Drafting(drafting) = &mut self.stage else { return };
        let Some(plan) = drafting.candidate.take() else { return };
        let Some(findings) = verdict.map(reply::enactments) else {
            return self.present(plan, vec!["The Plan could not be compared with the exclusions.".into()]);
        };
        if !findings.is_empty() && drafting.enacted.is_empty() {
            drafting.enacted = findings.into_iter().map(|finding| finding.exclusion).collect();
            drafting.rounds = 0;
            return self.note("A step of the Plan enacted an exclusion. Drafting it again.");
        }
        let warn =
            |Enactment { exclusion, step }| format!("\"{step}\" enacts the exclusion \"{exclusion}\".");
        self.present(plan, findings.into_iter().map(warn).collect());
    }

    fn present(&mut self, text: String, warnings: Vec<String>) {
        let Stage::Drafting(drafting) = mem::replace(&mut self.stage, Stage::Ready) else { return };
        let Drafting { artifact, restrictions, proposal, .. } = *drafting;
        self.stage =
            Stage::Gate(Draft { warnings, ..self.new_version(artifact, text, restrictions, proposal) });
    }

    pub(super) fn new_version(
        &mut self,
        artifact: Artifact,
        text: String,
        restrictions: Restrictions,
        proposal: Proposal,
    ) -> Draft {
        let version = self.versions.entry(artifact).or_default();
        *version += 1;
        Draft::new(artifact, *version, text, restrictions, proposal)
    }
}

/// Checks the arguments of `restrict`. The error is worded for the model.
pub(super) fn more_restrictions(
    mut more: Restrictions,
    known_rules: &[String],
) -> Result<Restrictions, String> {
    if let Some(rule) = more.rules.iter().find(|rule| !known_rules.contains(rule)) {
        return Err(format!(
            "Nothing was recorded: {rule:?} is unknown. The rules are: {}.",
            known_rules.join(", ")
        ));
    }
    for path in
        more.paths.iter_mut().filter(|path| matches!(path.as_str(), "." | "./" | "/" | "*" | "**/*" | "./**"))
    {
        *path = EVERYTHING.into();
    }
    more.validate().map_err(|error| format!("Nothing was recorded: {error}."))?;
    Ok(more)
}

/// The glob that makes a task report-only.
pub(super) const EVERYTHING: &str = "**";
