//! Every limit that the daemon puts on its callers, apart from those on one image, which `vision` holds.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Bytes in one request message: the largest image, and room for the rest.
pub const MESSAGE_BYTES: usize = 65 * MIB;
/// Fields in one request message, nested ones included. The largest enrolment has about 100,000.
pub const MESSAGE_FIELDS: usize = 250_000;
pub const IMAGES_PER_CALL: usize = 1_000;
/// The chips of one enrolment, and of all those in flight.
pub const CHIP_BYTES_PER_CALL: usize = 256 * MIB;
pub const FACES_PER_PICTURE: usize = 256;
pub const CANDIDATES: usize = 100;
pub const PAGE_SIZE: usize = 1_000;
pub const CHIP_SIDE: u32 = 1_024;
/// Characters in the name of a person, collection, camera, token or label.
pub const NAME_CHARS: usize = 256;
pub const LABELS_PER_PERSON: usize = 32;
pub const COLLECTIONS_PER_TOKEN: usize = 256;
pub const LABEL_CHARS: usize = 1_024;
pub const MODEL_FILE_BYTES: usize = 1_024 * MIB;

pub const CONNECTIONS: usize = 1_024;
pub const CALLS_PER_CONNECTION: u32 = 256;
/// Open IdentifyStream and WatchMatches calls, together.
pub const STREAMS: usize = 512;
pub const CAMERAS_PER_STREAM: usize = 64;
/// Jobs waiting for a core.
pub const QUEUE: usize = 1_024;

/// From accepting a connection to its first request.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// The longest pause within a message, or in reading the answers to recorded frames.
pub const STALL_TIME: Duration = Duration::from_secs(30);
/// The longest pause between the messages of a stream.
pub const IDLE_TIME: Duration = Duration::from_secs(300);
/// For a call that cannot involve training.
pub const REQUEST_TIME: Duration = Duration::from_secs(120);
/// For a call that may wait on training.
pub const LONG_REQUEST_TIME: Duration = Duration::from_secs(3_600);
/// The longest wait for memory, or for a requested revision.
pub const WAIT_TIME: Duration = Duration::from_secs(10);
/// How long a replica answers after it last heard from the database.
pub const STALE_TIME: Duration = Duration::from_secs(5);
/// How long shutdown waits for calls in flight.
pub const DRAIN_TIME: Duration = Duration::from_secs(20);

/// For all the request messages in memory, unless the operator sets another amount.
pub const UPLOAD_MEMORY: usize = 352 * MIB;
/// Unary calls up to this size have a quarter of that to themselves, so that large uploads cannot starve them.
pub const SMALL_MESSAGE_BYTES: usize = MIB;
/// For all the pictures being decoded. One that needs more is decoded alone.
pub const DECODING_MEMORY: usize = 320 * MIB;
/// For the chips and the fit of one training. A larger gallery is sampled.
pub const TRAINING_MEMORY: usize = 1_280 * MIB;
/// Faces in one fit. A larger gallery is sampled.
pub const TRAINING_FACES: usize = 16_000;
