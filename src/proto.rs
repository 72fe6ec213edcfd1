//! The messages, clients and servers generated from `proto/eigenface/v1`.

#![expect(clippy::large_enum_variant, reason = "the generated types follow the proto")]

tonic::include_proto!("eigenface.v1");

/// The encoded `FileDescriptorSet`, for reflection and JSON transcoding.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

/// Request metadata: a revision that the answer must reflect, or [`LATEST`].
pub const MIN_REVISION: &str = "eigenfaced-min-revision";
/// Asks for every commit made so far.
pub const LATEST: &str = "latest";
/// Response metadata: the revision that the daemon had reached.
pub const REVISION: &str = "eigenfaced-revision";
/// Response metadata of WatchMatches: the cursor that the stream starts after.
pub const CURSOR: &str = "eigenfaced-cursor";
