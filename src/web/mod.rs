//! What the daemon serves beside gRPC: the same calls as JSON over HTTP, and the console that uses them.
//!
//! A JSON call becomes a gRPC call to the same services, so there is no second API. Nothing here checks a
//! token or bounds a body: that is done before, for both kinds of call alike. No CORS header is ever sent and
//! no cookie is ever read, so a page from another site can neither call as a signed-in user nor read an answer.

mod assets;
mod failure;
mod query;
mod request;
mod transcode;

pub use assets::console;
pub use failure::error;
pub use transcode::{is_grpc, no_such_call, transcode};
