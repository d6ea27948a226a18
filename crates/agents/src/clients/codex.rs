//! Codex.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::host::{Token, route, without_secrets};
use super::{Client, HOMES, HOOK_SECONDS, Host, Launch, STAND_IN, gateway, overlay};

const EVENTS: [&str; 4] = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];

pub(super) fn launch(host: &mut Host) -> Result<Launch> {
    let (own, home) = (host.folder("CODEX_HOME", ".codex"), Path::new(HOMES).join("codex"));
    let settings = host.settings(&own.join("config.toml"));
    let provider = &settings["model_providers"][settings["model_provider"].as_str().unwrap_or_default()];
    let own_endpoint = provider["base_url"].as_str().or(settings["openai_base_url"].as_str());
    let named = host.endpoint("OPENAI_BASE_URL").or(own_endpoint.map(Into::into));

    let stored = own.join("auth.json");
    let key = match provider["env_key"].as_str() {
        Some(variable) => host.given(variable),
        // A provider of the user's own gets OpenAI's login only if it asks for it.
        None if provider.is_object() && provider["requires_openai_auth"] != true => None,
        None => host
            .given("CODEX_API_KEY")
            .or(host.given("OPENAI_API_KEY"))
            .or_else(|| host.stored(stored.clone(), "/OPENAI_API_KEY")),
    };
    let remedy = "set OPENAI_API_KEY, or run `codex login`";
    let may_subscribe = key.is_none() && (!provider.is_object() || provider["requires_openai_auth"] == true);
    let route = match may_subscribe.then(|| host.stored(stored.clone(), "/tokens/access_token")).flatten() {
        Some(token) => {
            let account = Token::Stored(stored, "/tokens/account_id".into()).sent_as("chatgpt-account-id");
            let bearer = token.sent_as("authorization");
            let both = move || [bearer(), account()].concat();
            route("openai", named, "https://chatgpt.com/backend-api/codex", Some(both), remedy)
        }
        None => route(
            "openai",
            named,
            "https://api.openai.com/v1",
            key.map(|key| key.sent_as("authorization")),
            remedy,
        ),
    }?;

    let mut settings = without_secrets(settings);
    overlay(
        &mut settings,
        json!({"projects": {host.workspace.root().to_string_lossy(): {"trust_level": "trusted"}}}),
    );
    // On the command line, these outrank a project's own.
    let ours = json!({
        "model_provider": "coldframe",
        "model_providers.coldframe":
            {"name": "coldframe", "base_url": gateway("openai"), "env_key": "OPENAI_API_KEY", "wire_api": "responses"},
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "analytics.enabled": false,
        "check_for_update_on_startup": false,
        "features.hooks": true,
        "features.plugins": false,
        "features.daemon_auto_start": false,
        "features.enable_request_compression": false,
    });
    let hooks = Client::Codex.hooks(&Value::Null, &EVENTS, HOOK_SECONDS);
    let hooks = hooks.into_iter().map(|(event, groups)| (format!("hooks.{event}"), groups));
    let mut flags = vec!["--dangerously-bypass-hook-trust".into()];
    for (key, value) in ours.as_object().cloned().into_iter().flatten().chain(hooks) {
        flags.extend(["-c".into(), format!("{key}={}", toml::Value::try_from(value)?)]);
    }
    Ok(Launch {
        flags,
        variables: vec![("OPENAI_API_KEY", STAND_IN.into()), ("CODEX_HOME", home.display().to_string())],
        unset: &["CODEX_API_KEY", "OPENAI_BASE_URL"],
        routes: vec![route],
        home,
        carried: (own, &["AGENTS.md", "prompts", "rules", "skills"]),
        files: vec![("config.toml", toml::to_string(&settings)?)],
        again: None,
    })
}
