//! coldframe's request router. It only advises: on any [`Error`], the caller says so and carries on with the task.

mod declarations;
mod excerpt;
mod http;
mod remote;
mod verdict;

pub use declarations::{Declarations, Month};
pub use remote::Endpoint;
pub use verdict::{Boundary, Route, Verdict};

/// What does the classifying.
#[derive(Clone)]
pub enum Backend {
    Remote(Endpoint),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the remote classifier failed: {0}")]
    Remote(String),
}

pub struct Router(remote::Remote);

impl Router {
    pub fn open(backend: &Backend) -> Result<Self, Error> {
        let Backend::Remote(endpoint) = backend;
        remote::Remote::new(endpoint.clone()).map(Self)
    }

    pub fn route(&self, text: &str, declarations: &Declarations) -> Result<Verdict, Error> {
        self.0.route(text, declarations)
    }
}
