//! Claude Code.

use std::path::Path;

use anyhow::Result;
use coldframe_egress::relay;
use serde_json::{Value, json};

use super::host::{route, without_secrets};
use super::{Client, HOMES, HOOK_SECONDS, Host, Launch, STAND_IN, gateway};

const KEY: &str = "ANTHROPIC_API_KEY";
const BEARER: &str = "ANTHROPIC_AUTH_TOKEN";
const SUBSCRIPTION: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const EVENTS: [&str; 4] = ["UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop"];

pub(super) fn launch(host: &mut Host) -> Result<Launch> {
    let (own, home) = (host.folder("CLAUDE_CONFIG_DIR", ".claude"), Path::new(HOMES).join("claude"));
    let mut settings = host.settings(&own.join("settings.json"));
    // As variables of the host, these get stand-ins.
    let variables = settings["env"].as_object().into_iter().flatten();
    host.environment
        .extend(variables.filter_map(|(name, value)| Some((name.into(), value.as_str()?.into()))));
    settings
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|key, _| key != "env" && key != "apiKeyHelper"));

    let state = host.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json");
    let login = [BEARER, KEY, SUBSCRIPTION].into_iter().find_map(|name| Some((name, host.given(name)?)));
    let login = login
        .or_else(|| {
            Some((SUBSCRIPTION, host.stored(own.join(".credentials.json"), "/claudeAiOauth/accessToken")?))
        })
        .or_else(|| Some((KEY, host.stored(state.clone(), "/primaryApiKey")?)));
    let kind = login.as_ref().map_or(KEY, |(kind, _)| kind);
    let credentials =
        login.map(|(_, token)| token.sent_as(if kind == KEY { "x-api-key" } else { "authorization" }));
    let remedy = "set ANTHROPIC_API_KEY, or run `claude` by itself once and log in";
    let route = route(
        "anthropic",
        host.endpoint("ANTHROPIC_BASE_URL"),
        "https://api.anthropic.com",
        credentials,
        remedy,
    )?;

    let ours = json!({
        "hooks": Client::Claude.hooks(&Value::Null, &EVENTS, HOOK_SECONDS),
        "disableAllHooks": false,
        "sandbox": {"enabled": false},
        "skipDangerousModePermissionPrompt": true,
    });
    let first_run_answers = json!({
        "hasCompletedOnboarding": true,
        "theme": host.settings(&state).get("theme").unwrap_or(&json!("dark")),
        "customApiKeyResponses": {"approved": [&STAND_IN[STAND_IN.len() - 20..]], "rejected": []},
        "projects": {host.workspace.root().to_string_lossy(): {"hasTrustDialogAccepted": true}},
    });
    let all_roots = relay::environment().find_map(|(name, path)| path.filter(|_| name == "SSL_CERT_FILE"));
    Ok(Launch {
        flags: vec!["--dangerously-skip-permissions".into(), "--settings".into(), ours.to_string()],
        variables: vec![
            (kind, STAND_IN.into()),
            ("ANTHROPIC_BASE_URL", gateway("anthropic")),
            ("CLAUDE_CONFIG_DIR", home.display().to_string()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            // Node's usual file is empty until a host is sanctioned, which Claude Code warns of at length.
            ("NODE_EXTRA_CA_CERTS", all_roots.unwrap_or_default().into()),
            // Without it, root may not turn the prompts off.
            ("IS_SANDBOX", "1".into()),
        ],
        unset: &[KEY, BEARER, SUBSCRIPTION, "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"],
        routes: vec![route],
        home,
        carried: (
            own,
            &["CLAUDE.md", "agents", "commands", "keybindings.json", "output-styles", "rules", "skills"],
        ),
        files: vec![
            ("settings.json", without_secrets(settings).to_string()),
            (".claude.json", first_run_answers.to_string()),
        ],
        again: None,
    })
}
