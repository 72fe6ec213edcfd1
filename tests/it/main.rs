//! The integration tests, as one binary so that they are linked once.

mod accuracy;
mod api;
mod cli;
mod cli_enroll;
mod cli_video;
mod cluster;
mod console;
mod detection;
mod docs;
mod eigenfaces;
mod exchange;
mod images;
mod json;
mod safety;
mod servers;
mod stores;
mod support;
