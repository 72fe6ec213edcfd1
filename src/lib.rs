//! A face recognition daemon built on eigenfaces.
//!
//! Imports point down this list only:
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`], [`client`] | the command line, and the gRPC client that it speaks through |
//! | [`daemon`], [`config`] | wiring, TLS, health, shutdown |
//! | [`grpc`], [`web`], [`metrics`] | the gate and thin handlers; JSON transcoding and the console |
//! | [`access`], [`sightings`] | tokens, scopes and audit; tracks across frames and their events |
//! | [`engine`] | collections, snapshots, enrolment, recognition, training |
//! | [`store`], [`model`] | sealed records on sled or PostgreSQL; the stored model |
//! | [`matching`], [`exchange`] | features, calibration and evaluation; OpenCV's and NumPy's files |
//! | [`vision`], [`eigen`], [`search`] | bytes to chips; PCA; exact nearest neighbours |
//! | [`kernels`] | vector code, chosen at run time |
//!
//! The last three rows are pure: they know nothing of tokio, tonic or sled, and serve as a library.
//!
//! ```
//! use eigenfaced::{eigen, synthetic};
//!
//! let faces: Vec<_> = (0..10).map(|person| synthetic::face(person, 0)).collect();
//! let images: Vec<&[u8]> = faces.iter().map(|face| face.pixels()).collect();
//! let eigenfaces = eigen::fit(&images, &eigen::Settings::default(), &|| false)?;
//!
//! let weights = eigenfaces.project(images[0]).weights;
//! assert_eq!(eigenfaces.reconstruct(&weights, None)?, images[0]);
//! # Ok::<(), eigen::EigenError>(())
//! ```

pub mod access;
pub mod cli;
pub mod client;
pub mod config;
pub mod daemon;
pub mod eigen;
pub mod engine;
pub mod exchange;
pub mod grpc;
pub mod kernels;
pub mod limits;
pub mod matching;
pub mod metrics;
pub mod model;
pub mod proto;
pub mod search;
pub mod sightings;
pub mod store;
pub mod synthetic;
pub mod vision;
pub mod web;
