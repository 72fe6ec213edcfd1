//! The API. Every call passes the `gate`, which checks its token and applies the limits; a handler then
//! validates, delegates to the engine and converts; and `status` maps every error to a status.

mod admin;
mod call;
mod convert;
mod fields;
mod gallery;
mod gate;
mod meter;
mod models;
mod paging;
mod recognition;
mod status;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use gate::Gate;

use crate::{
    access::Audit,
    engine::Engine,
    limits,
    metrics::Metrics,
    proto::{
        admin_server::AdminServer, gallery_server::GalleryServer, models_server::ModelsServer,
        recognition_server::RecognitionServer,
    },
};

/// What the handlers share. It implements all four services.
#[derive(Clone)]
pub struct Api {
    pub engine: Arc<Engine>,
    pub audit: Arc<Audit>,
    pub metrics: Arc<Metrics>,
    /// Ends the streams that would otherwise never end.
    pub shutdown: CancellationToken,
    streams: Arc<Semaphore>,
}

impl Api {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            audit: Arc::new(Audit::new(engine.clone())),
            engine,
            metrics: Arc::default(),
            shutdown: CancellationToken::new(),
            streams: Arc::new(Semaphore::new(limits::STREAMS)),
        }
    }

    fn routes(&self) -> Routes {
        let limit = limits::MESSAGE_BYTES;
        Routes::new(RecognitionServer::new(self.clone()).max_decoding_message_size(limit))
            .add_service(GalleryServer::new(self.clone()).max_decoding_message_size(limit))
            .add_service(ModelsServer::new(self.clone()).max_decoding_message_size(limit))
            .add_service(AdminServer::new(self.clone()).max_decoding_message_size(limit))
            .prepare()
    }
}
