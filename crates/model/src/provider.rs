//! The model APIs that coldframe speaks: their names, keys and endpoints.

use genai::adapter::AdapterKind;
use url::Url;

use crate::ConnectError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    /// Chat Completions, which most other servers speak too.
    OpenAi,
    OpenAiResponses,
    Gemini,
    OpenRouter,
    Ollama,
}

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::OpenAiResponses, Self::Gemini, Self::OpenRouter, Self::Ollama];

    /// The part of `--model` before the colon.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenAiResponses => "openai-responses",
            Self::Gemini => "gemini",
            Self::OpenRouter => "openrouter",
            Self::Ollama => "ollama",
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi | Self::OpenAiResponses => "OPENAI_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
            Self::OpenRouter => "OPENROUTER_API_KEY",
            Self::Ollama => "OLLAMA_API_KEY",
        }
    }

    /// The key in this process's environment, without the line ending that a pasted one often has.
    pub fn key(self) -> Option<String> {
        std::env::var(self.key_variable()).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    pub(crate) fn adapter(self) -> AdapterKind {
        match self {
            Self::Anthropic => AdapterKind::Anthropic,
            Self::OpenAi => AdapterKind::OpenAI,
            Self::OpenAiResponses => AdapterKind::OpenAIResp,
            Self::Gemini => AdapterKind::Gemini,
            Self::OpenRouter => AdapterKind::OpenRouter,
            Self::Ollama => AdapterKind::Ollama,
        }
    }

    fn default_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi | Self::OpenAiResponses => "https://api.openai.com",
            Self::Gemini => "https://generativelanguage.googleapis.com",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::Ollama => "http://localhost:11434",
        }
    }

    /// The folder under which the API's paths lie. `base_url` may leave out the version, as each vendor's SDK does.
    pub(crate) fn endpoint(self, base_url: Option<&str>) -> Result<Url, ConnectError> {
        let url = Url::parse(base_url.unwrap_or(self.default_url())).ok();
        let mut url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(ConnectError::BaseUrl)?;
        let path = url.path().trim_end_matches('/');
        let versioned = path.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
        let version = match self {
            Self::Anthropic if !versioned => "/v1",
            Self::Gemini if !versioned => "/v1beta",
            Self::OpenAi | Self::OpenAiResponses if path.is_empty() => "/v1",
            _ => "",
        };
        url.set_path(&format!("{path}{version}/"));
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_take_the_forms_that_people_write() {
        for (provider, written, expected) in [
            (Provider::Anthropic, None, "https://api.anthropic.com/v1/"),
            (Provider::Anthropic, Some("http://gw/anthropic/"), "http://gw/anthropic/v1/"),
            (Provider::Anthropic, Some("http://gw/v1"), "http://gw/v1/"),
            (Provider::OpenAi, None, "https://api.openai.com/v1/"),
            (Provider::OpenAi, Some(" HTTP://localhost:8080 "), "http://localhost:8080/v1/"),
            (Provider::OpenAi, Some("https://gw/team/x?api-version=1"), "https://gw/team/x/?api-version=1"),
            (Provider::Gemini, None, "https://generativelanguage.googleapis.com/v1beta/"),
            (Provider::OpenRouter, None, "https://openrouter.ai/api/v1/"),
            (Provider::Ollama, None, "http://localhost:11434/"),
        ] {
            assert_eq!(provider.endpoint(written).unwrap().as_str(), expected);
        }
    }
}
