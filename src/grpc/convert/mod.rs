//! Between the proto's messages and the engine's types: `parse` validates what comes in, and `show` builds
//! what goes out.

pub mod parse;
pub mod show;
