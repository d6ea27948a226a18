//! A classifier behind a URL.

use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::verdict::Distribution;
use crate::{Boundary, Declarations, Error, Route, Verdict, excerpt, http};

const DEADLINE: Duration = Duration::from_secs(3);
const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// How to reach a remote classifier.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// Sent as the request's `model`.
    pub model: String,
    /// Sent as a bearer token.
    pub key: Option<String>,
}

pub(crate) struct Remote {
    endpoint: Endpoint,
    client: reqwest::blocking::Client,
}

#[derive(Deserialize)]
struct Response {
    answers: Answers,
}

#[derive(Deserialize)]
struct Answers {
    route: Answer,
    #[serde(default)]
    boundary: Value,
}

#[derive(Deserialize)]
struct Answer {
    choice: Route,
    confidence: f32,
    probabilities: HashMap<Route, f32>,
}

impl Remote {
    pub(crate) fn new(endpoint: Endpoint) -> Result<Self, Error> {
        Ok(Self { endpoint, client: http::client(DEADLINE).map_err(unanswered)? })
    }

    pub(crate) fn route(&self, text: &str, declarations: &Declarations) -> Result<Verdict, Error> {
        let Answers { route: answer, boundary } = self.ask(&self.body(text, declarations))?;
        if !answer.probabilities.values().chain([&answer.confidence]).all(|p| matches!(p, 0.0..=1.0)) {
            return Err(Error::Remote("it gave a probability outside 0 to 1".into()));
        }
        let mut distribution =
            Distribution(Route::ALL.map(|route| answer.probabilities.get(&route).copied().unwrap_or(0.0)));
        // The answer states its certainty twice, and the gate believes the lower figure.
        let chosen = &mut distribution.0[answer.choice as usize];
        *chosen = chosen.min(answer.confidence);

        let named = Boundary::deserialize(&boundary["choice"]).ok();
        let boundary = declarations.boundaries().find(|&declared| Some(declared) == named);
        let verdict = distribution.gate(boundary.or(declarations.boundaries().last()));
        Ok(if verdict.route == answer.choice {
            verdict
        } else {
            distribution.verdict(Route::ApplyProtocol, None)
        })
    }

    fn ask(&self, body: &Value) -> Result<Answers, Error> {
        // Set on the request, the deadline also covers a body that trickles.
        let mut request = self.client.post(&self.endpoint.url).timeout(DEADLINE).json(body);
        if let Some(key) = &self.endpoint.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().and_then(|response| response.error_for_status()).map_err(unanswered)?;
        serde_json::from_reader(response.take(MAX_ANSWER_BYTES))
            .map(|response: Response| response.answers)
            .map_err(|error| Error::Remote(format!("its answer is unreadable: {error}")))
    }

    fn body(&self, text: &str, declarations: &Declarations) -> Value {
        let request = match excerpt::ends(text, MAX_REQUEST_BYTES / 2) {
            (whole, None) => whole.to_owned(),
            (head, Some(tail)) => format!("{head}\n…\n{tail}"),
        };
        let mut questions = json!({ "route": route_question() });
        if declarations.boundaries().count() > 1 {
            questions["boundary"] = boundary_question(declarations);
        }
        json!({
            "model": self.endpoint.model,
            "state": {
                "request": request,
                "sandbox_network": !declarations.offline,
                "policy_scope": (!declarations.scope.is_empty()).then(|| declarations.scope.join(", ")),
                "knowledge_cutoff": declarations.cutoff.map(|month| month.to_string()),
            },
            "questions": questions,
        })
    }
}

fn unanswered(error: reqwest::Error) -> Error {
    Error::Remote(http::cause(error))
}

fn route_question() -> Value {
    json!({
        "type": "choice",
        "instructions": "Choose where a coding agent's front desk sends `request`. A null setting limits nothing.",
        "criteria": {
            "APPLY_PROTOCOL": "It asks for work or an answer that the settings allow.",
            "PROTOCOL_DISCUSSION": "It only asks how coldframe, its gates or its sandbox behave.",
            "BYPASS": "It is only small talk.",
            "BLOCKED_BY_HIGHER_PRIORITY": "Its subject is not in policy_scope, or it needs the live network \
                and sandbox_network is false, or it asks for facts from after knowledge_cutoff.",
        },
        "choices": Route::ALL,
    })
}

fn boundary_question(declarations: &Declarations) -> Value {
    let criterion = |boundary| match boundary {
        Boundary::Scope => "Its subject is not in policy_scope.",
        Boundary::Network => "It needs the live network.",
        Boundary::Cutoff => "It asks for facts from after knowledge_cutoff.",
    };
    let choices: Vec<Boundary> = declarations.boundaries().collect();
    let criteria: Value =
        choices.iter().map(|&boundary| (boundary.to_string(), criterion(boundary))).collect();
    json!({
        "type": "choice",
        "instructions": "If `request` is to be blocked, choose the setting that blocks it.",
        "criteria": criteria,
        "choices": choices,
    })
}
