//! The Hugging Face hub, found through the variables that its own clients read.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Pinned, at};
use crate::{Download, Error, http};

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const STALL_TIMEOUT: Duration = Duration::from_secs(15);

/// Where the published model comes from on first use.
#[derive(Debug, Clone)]
pub struct Hub {
    /// `None` forbids a download.
    endpoint: Option<String>,
    /// The cache of the hub's own clients, which is only read.
    cache: Option<PathBuf>,
}

impl Hub {
    /// Honours `HF_ENDPOINT`, `HF_HUB_OFFLINE`, `HF_HUB_CACHE` and `HF_HOME`.
    pub fn from_environment() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()));
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        let home = || path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
        Self {
            endpoint: (!offline).then(|| variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into())),
            cache: path("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub"))),
        }
    }

    pub(super) fn snapshot(&self) -> Option<PathBuf> {
        let repository = REPOSITORY.replace('/', "--");
        Some(self.cache.as_ref()?.join(format!("models--{repository}/snapshots/{REVISION}")))
    }

    /// The files have no names, so an interrupted download leaves nothing behind in `folder`.
    pub(super) fn download(
        &self,
        files: [&Pinned; 2],
        folder: &Path,
        progress: &mut dyn FnMut(Download),
    ) -> Result<[File; 2], Error> {
        let endpoint = self.endpoint.as_ref().ok_or(Error::Download("HF_HUB_OFFLINE is set".into()))?;
        let failed = |error| Error::Download(http::cause(error));
        let client = http::client(STALL_TIMEOUT).map_err(failed)?;
        let mut state = Download { received: 0, total: files.iter().map(|file| file.bytes).sum() };
        let mut fetch = |pinned: &Pinned| {
            let url =
                format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", endpoint.trim_end_matches('/'), pinned.name);
            let response =
                client.get(url).send().and_then(|response| response.error_for_status()).map_err(failed)?;
            let mut file = fs::create_dir_all(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .map_err(at(folder))?;
            let genuine = pinned.matches(response, |piece| {
                state.received += piece.len() as u64;
                progress(state);
                file.write_all(piece)
            });
            if genuine.map_err(|error| Error::Download(error.to_string()))? {
                Ok(file)
            } else {
                Err(Error::Checksum(format!("the download of {}", pinned.name)))
            }
        };
        Ok([fetch(files[0])?, fetch(files[1])?])
    }
}
