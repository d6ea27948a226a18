//! The first interactive start: asks which model to use. Nothing is contacted or probed.

use anyhow::Context;
use coldframe_broker::policy::{CONFIG_FILE, read_text, replace_file};
use coldframe_hostfs::workspace::Workspace;
use coldframe_model::Provider;

use super::Keyboard;
use crate::output::print;

/// Asks for a model and saves it in the operator's configuration. False when the user leaves.
pub fn pick_model(keyboard: &mut Keyboard, workspace: &Workspace) -> anyhow::Result<bool> {
    print("No model is named yet. Choose a provider, or press Ctrl-C and try `coldframe demo`.\n")?;
    for (number, provider) in (1..).zip(Provider::ALL) {
        let key = match provider.key_variable_in_use() {
            Some(name) => format!("{name} is set"),
            None if provider == Provider::Ollama => "local, no key".into(),
            None => format!("needs {}", provider.key_variable()),
        };
        print(&format!("  {number}  {:<17} {key}\n", provider.name()))?;
    }
    let provider = loop {
        let Some(entry) = keyboard.read("provider> ").map(|entry| entry.trim().to_lowercase()) else {
            return Ok(false);
        };
        let mut numbered = (1..).zip(Provider::ALL);
        if let Some((_, provider)) = numbered
            .find(|(number, provider)| entry == provider.name() || entry.parse() == Ok::<u8, _>(*number))
        {
            break provider;
        }
    };
    let Some(name) = keyboard.read("model name> ").filter(|name| !name.trim().is_empty()) else {
        return Ok(false);
    };
    let path = workspace.config_dir().join(CONFIG_FILE);
    let mut config: toml_edit::DocumentMut = read_text(&path)?.unwrap_or_default().parse()?;
    config["model"] = toml_edit::value(format!("{}:{}", provider.name(), name.trim()));
    replace_file(&path, &config.to_string()).with_context(|| format!("cannot write {}", path.display()))?;
    print(&format!("Saved in {}.\n", path.display()))?;
    Ok(true)
}
