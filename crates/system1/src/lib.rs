//! coldframe's request router. It only advises: on any [`Error`], the caller says so and carries on with the task.

mod catalogue;
mod declarations;
mod excerpt;
mod http;
mod local;
mod model;
mod remote;
mod verdict;
mod weights;

use std::path::{Path, PathBuf};

pub use declarations::{Declarations, Month};
use local::Local;
pub use remote::Endpoint;
use remote::Remote;
pub use verdict::{Boundary, Route, Verdict};
pub use weights::Hub;

/// What does the classifying.
#[derive(Clone)]
pub enum Backend {
    /// The built-in model, with its base weights from the hub.
    Hub(Hub),
    /// The built-in model, with its base weights from a folder.
    Folder(PathBuf),
    Remote(Endpoint),
}

/// How far the first download has got, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Download {
    pub received: u64,
    pub total: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the model could not be downloaded: {0}")]
    Download(String),
    #[error("{0} does not have the checksum of all-MiniLM-L6-v2")]
    Checksum(String),
    #[error("{} was damaged, and will be rebuilt on the next run", .0.display())]
    DamagedCache(PathBuf),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the scope names `{name}`, which is not one of the topics ({known})")]
    UnknownTopic { name: String, known: String },
    #[error("the remote classifier failed: {0}")]
    Remote(String),
}

/// A back end that is ready to answer.
pub struct Router(Classifier);

enum Classifier {
    Local(Box<Local>),
    Remote(Remote),
}

impl Router {
    /// The built-in model keeps an 8-bit copy of its base weights in `cache_dir`.
    pub fn open(
        backend: &Backend,
        cache_dir: &Path,
        progress: &mut dyn FnMut(Download),
    ) -> Result<Self, Error> {
        let local = |base| Classifier::Local(Box::new(Local::new(base)));
        Ok(Self(match backend {
            Backend::Hub(hub) => local(weights::from_hub(hub, cache_dir, progress)?),
            Backend::Folder(folder) => local(weights::from_folder(folder, cache_dir)?),
            Backend::Remote(endpoint) => Classifier::Remote(Remote::new(endpoint.clone())?),
        }))
    }

    /// A remote back end is sent `text`, so redact it first.
    pub fn route(&mut self, text: &str, declarations: &Declarations) -> Result<Verdict, Error> {
        match &mut self.0 {
            Classifier::Local(local) => local.route(text, declarations),
            Classifier::Remote(remote) => remote.route(text, declarations),
        }
    }
}
