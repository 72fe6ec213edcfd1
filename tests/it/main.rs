//! The integration tests, as one binary so that they are linked once.

mod cluster;
mod servers;
mod stores;
mod support;
