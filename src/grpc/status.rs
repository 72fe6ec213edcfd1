//! The one mapping from errors to statuses, each with a stable reason.

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{eigen::EigenError, engine::Error, store::StoreError};

/// Statuses travel in headers, so a message that quotes much of a request is cut short.
const MESSAGE_CHARS: usize = 700;

pub fn status(code: Code, reason: &str, message: &str) -> Status {
    let message: String = message.chars().take(MESSAGE_CHARS).collect();
    Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, "eigenfaced", []))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = classify(&error);
        if matches!(error, Error::Store(_) | Error::Detector(_) | Error::Panicked) {
            tracing::error!("{error}");
        }
        status(code, reason, &error.to_string())
    }
}

pub fn classify(error: &Error) -> (Code, &'static str) {
    match error {
        Error::Image(error) => (Code::InvalidArgument, error.reason()),
        Error::Pick(error) => (Code::InvalidArgument, error.reason()),
        Error::Exchange(error) => (Code::InvalidArgument, error.reason()),
        Error::Detector(_) => (Code::FailedPrecondition, "DETECTOR_UNAVAILABLE"),
        Error::Eigen(EigenError::TooManyComponents { .. }) => (Code::OutOfRange, "TOO_MANY_COMPONENTS"),
        Error::Eigen(EigenError::OutOfRange { .. } | EigenError::Shape { .. } | EigenError::NotFinite(_))
        | Error::Invalid(_) => (Code::InvalidArgument, "INVALID"),
        Error::Eigen(_) | Error::Match(_) => (Code::Internal, "TRAINING_FAILED"),
        Error::Store(StoreError::Full) => (Code::ResourceExhausted, "DISK_FULL"),
        Error::Store(StoreError::Unreachable(_)) => (Code::Unavailable, "STORE_UNREACHABLE"),
        Error::Store(StoreError::Damaged(_) | StoreError::LostCommits { .. } | StoreError::WrongKey) => {
            (Code::DataLoss, "DAMAGED")
        }
        Error::Store(StoreError::Conflict) | Error::Superseded => (Code::Aborted, "CHANGED_MEANWHILE"),
        Error::Store(
            StoreError::Io(_)
            | StoreError::InUse(_)
            | StoreError::NewerFormat { .. }
            | StoreError::NotEmpty(_),
        ) => (Code::Internal, "STORE_FAILED"),
        Error::Limit { .. } => (Code::InvalidArgument, "LIMIT"),
        Error::NotFound { .. } => (Code::NotFound, "NOT_FOUND"),
        Error::Exists { .. } => (Code::AlreadyExists, "ALREADY_EXISTS"),
        Error::NameTaken(_) => (Code::AlreadyExists, "NAME_TAKEN"),
        Error::FaceTaken(_) => (Code::AlreadyExists, "FACE_TAKEN"),
        Error::ReplaceAbandoned => (Code::Aborted, "REPLACE_ABANDONED"),
        // Not the cause's own code, which might invite a retry that finds nobody to delete.
        Error::ErasureUnfinished(_) => (Code::FailedPrecondition, "ERASURE_UNFINISHED"),
        Error::Scene => (Code::InvalidArgument, "SCENE"),
        Error::NoModel(_) => (Code::FailedPrecondition, "NO_MODEL"),
        Error::ModelGone(_) => (Code::FailedPrecondition, "MODEL_GONE"),
        Error::Unsuitable(_) => (Code::FailedPrecondition, "UNSUITABLE"),
        Error::Unauthenticated(_) => (Code::Unauthenticated, "UNAUTHENTICATED"),
        Error::Denied(_) => (Code::PermissionDenied, "DENIED"),
        Error::Busy(_) => (Code::ResourceExhausted, "OVERLOADED"),
        Error::TimedOut { .. } => (Code::DeadlineExceeded, "TIMED_OUT"),
        Error::Stale => (Code::Unavailable, "STALE"),
        Error::RevisionAhead { .. } => (Code::OutOfRange, "REVISION_AHEAD"),
        Error::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
        Error::Cancelled => (Code::Cancelled, "CANCELLED"),
        Error::Panicked => (Code::Internal, "INTERNAL"),
    }
}
