//! Why a call failed. Messages are for the caller and may quote names, so most are never logged.

use crate::{
    eigen::EigenError,
    exchange::ExchangeError,
    limits,
    matching::MatchError,
    store::{Revision, StoreError},
    vision::{DetectorError, ImageError, PickError},
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Pick(#[from] PickError),
    #[error(transparent)]
    Detector(#[from] DetectorError),
    #[error(transparent)]
    Eigen(#[from] EigenError),
    #[error(transparent)]
    Match(#[from] MatchError),
    #[error(transparent)]
    Exchange(#[from] ExchangeError),
    #[error(transparent)]
    Store(#[from] StoreError),

    #[error("{0}")]
    Invalid(String),
    #[error("too many {what}: {found}, and the limit is {limit}")]
    Limit { what: &'static str, found: usize, limit: usize },
    #[error("there is no {kind} \"{name}\"")]
    NotFound { kind: &'static str, name: String },
    #[error("there is a {kind} \"{name}\" already")]
    Exists { kind: &'static str, name: String },
    #[error("there is a person \"{0}\" already; ask for a merge (--merge) to make the two one person")]
    NameTaken(String),
    #[error("this picture is enrolled already, as \"{0}\"; move or delete that face first")]
    FaceTaken(String),
    #[error("not enrolled, because another picture of this person was refused; their faces are unchanged")]
    ReplaceAbandoned,
    #[error(
        "this looks like a photo of a scene, and the collection holds face crops. {}",
        super::advice::USE_DETECT
    )]
    Scene,
    #[error("collection \"{0}\" has no faces, and so no model; enrol some first")]
    NoModel(String),
    #[error(
        "model \"{0}\" is not among those that are kept, so its weights mean nothing now; project the face again"
    )]
    ModelGone(String),
    #[error("{0}")]
    Unsuitable(String),
    #[error("the faces are deleted, but the model that saw them stays until retraining succeeds: {0}")]
    ErasureUnfinished(Box<Error>),
    #[error("the collection changed meanwhile; try again")]
    Superseded,

    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Denied(String),

    #[error("the daemon is overloaded: {0} is at its limit; try again shortly")]
    Busy(&'static str),
    #[error("{what} took longer than the limit of {} seconds", limit.as_secs())]
    TimedOut { what: &'static str, limit: std::time::Duration },
    #[error("this replica has not heard from the database for {} seconds", limits::STALE_TIME.as_secs())]
    Stale,
    #[error("revision {asked} was asked for, but the store is at {reached}")]
    RevisionAhead { asked: Revision, reached: Revision },
    #[error("the daemon is shutting down")]
    ShuttingDown,
    #[error("the work was cancelled")]
    Cancelled,
    #[error("an internal fault ended this request")]
    Panicked,
}

impl Error {
    pub fn not_found(kind: &'static str, name: impl ToString) -> Self {
        Self::NotFound { kind, name: name.to_string() }
    }

    pub fn check_limit(what: &'static str, found: usize, limit: usize) -> Result<()> {
        if found > limit { Err(Self::Limit { what, found, limit }) } else { Ok(()) }
    }

    /// Whether the fault lies with one picture, so that the others in its call or stream can go on.
    pub fn is_about_the_picture(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Pick(_) | Self::Scene | Self::Limit { .. } | Self::Panicked)
    }
}
