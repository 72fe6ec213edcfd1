//! From camera frames to events: one sighting for each visit by a face.
//!
//! - `cameras` schedules a stream's frames, dropping stale ones from live cameras.
//! - `tracker` follows faces across one camera's frames, and decides on the evidence of several.
//! - `log` stores the sightings, which hold ids and no pictures, and reads them back.

mod cameras;
mod log;
mod tracker;

pub use cameras::{Answer, Frame, FrameLabel, identify_frames};
pub use log::{Event, Sighting, Stored, read, watch};
