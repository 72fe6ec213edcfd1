//! Sends each request to the API's gate, or to what is open to all: health, reflection and the console's files.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_util::StreamExt;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyStream, StreamBody};
use tonic::{body::Body, service::Routes};
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::ServiceExt;

use crate::{
    grpc::{Api, Gate},
    proto, web,
};

/// The empty name stands for the whole daemon.
const SERVICES: [&str; 5] =
    ["", "eigenface.v1.Recognition", "eigenface.v1.Gallery", "eigenface.v1.Models", "eigenface.v1.Admin"];
/// A call that needs no token has no need of a large message.
const OPEN_MESSAGE_BYTES: usize = 16 << 10;

pub struct Router {
    api: Api,
    gate: Gate,
    open: Routes,
    console: axum::Router,
    health: HealthReporter,
    draining: AtomicBool,
}

impl Router {
    pub async fn new(api: Api, gate: Gate) -> Self {
        let (health, health_service) = tonic_health::server::health_reporter();
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proto::DESCRIPTOR)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let valid = "the build wrote a valid descriptor";
        let open = Routes::new(health_service.max_decoding_message_size(OPEN_MESSAGE_BYTES))
            .add_service(reflection().build_v1().expect(valid).max_decoding_message_size(OPEN_MESSAGE_BYTES))
            .add_service(
                reflection().build_v1alpha().expect(valid).max_decoding_message_size(OPEN_MESSAGE_BYTES),
            )
            .prepare();
        let router =
            Self { api, gate, open, console: web::console(), health, draining: AtomicBool::new(false) };
        router.set_health(true).await;
        router
    }

    pub async fn route(&self, request: Request<Body>) -> Response<Body> {
        match request.uri().path() {
            path if path.starts_with("/eigenface.v1.") => self.gate.call(request).await,
            "/metrics" => self.gate.metrics(request.headers()).await,
            "/livez" => plain(StatusCode::OK, "alive\n"),
            "/readyz" if self.is_ready() => plain(StatusCode::OK, "ready\n"),
            "/readyz" => plain(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
            _ if web::is_grpc(request.headers()) => {
                let Ok(response) = self.open.clone().oneshot(request).await;
                // A health watch never ends by itself.
                let shutdown = self.api.shutdown.clone().cancelled_owned();
                response.map(|body| Body::new(StreamBody::new(BodyStream::new(body).take_until(shutdown))))
            }
            _ => {
                let Ok(response) = self.console.clone().oneshot(request).await;
                response.map(Body::new)
            }
        }
    }

    pub async fn begin_draining(&self) {
        self.draining.store(true, Ordering::Relaxed);
        self.set_health(false).await;
    }

    /// Keeps the gRPC health service in step with readiness. Never returns.
    pub async fn report_health(&self) {
        let mut reported = true;
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            if reported != self.is_ready() {
                reported = !reported;
                self.set_health(reported).await;
            }
        }
    }

    fn is_ready(&self) -> bool {
        !self.draining.load(Ordering::Relaxed) && self.api.engine.snapshot().is_ok()
    }

    async fn set_health(&self, ready: bool) {
        let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in SERVICES {
            self.health.set_service_status(service, status).await;
        }
    }
}

fn plain(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(Body::new(text.to_owned()));
    *response.status_mut() = status;
    response
}
