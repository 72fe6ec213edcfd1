//! Wiring: open the store, start the engine, serve on one port, and drain on shutdown.

mod housekeeping;
mod listener;
mod router;
mod serve;
mod storage;
mod tls;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::net::TcpListener;

use self::{housekeeping::Housekeeping, router::Router, tls::Tls};
pub use self::{
    serve::serve,
    storage::{Restored, restore},
};
use crate::{
    access::tokens,
    config::{ADMIN_TOKEN_FILE, ConfigError, DEFAULT_ADDRESS, Settings},
    engine::{self, Engine},
    grpc::{Api, Gate},
    limits,
    store::{self, StoreError},
};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Settings(String),
    #[error(
        "cannot listen on {address}: {cause}; is another eigenfaced running? --listen takes another address"
    )]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Engine(#[from] engine::Error),
}

impl StartError {
    fn file<E: Into<Box<dyn std::error::Error + Send + Sync>>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::File { path: path.into(), cause: io::Error::other(cause) }
    }
}

/// Loaded and listening; it answers once it is run.
pub struct Daemon {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<Tls>>,
    api: Api,
    router: Arc<Router>,
    housekeeping: Housekeeping,
    admin_token: String,
    drain_delay: Duration,
}

impl Daemon {
    /// Bad settings fail before the store is touched or a port is bound.
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let address = settings.listen.unwrap_or_else(|| DEFAULT_ADDRESS.parse().expect("a valid address"));
        let tls = tls::Files::from_settings(&settings, address)?;
        let storage = settings.storage();
        let engine = Engine::open(storage::open(&storage).await?, settings.detector.clone()).await?;
        let tls = tls.map(|files| files.load().map(Arc::new)).transpose()?;

        let admin_token = tokens::admin(&engine).await?;
        let (path, line) = (storage.folder().join(ADMIN_TOKEN_FILE), format!("{admin_token}\n"));
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&line)
            && let Err(error) = store::write_private(&path, line.as_bytes(), true)
        {
            tracing::warn!("cannot write the admin token to {}: {error}", path.display());
        }

        let api = Api::new(engine);
        let uploads = settings.upload_memory.map_or(limits::UPLOAD_MEMORY, |it| (it.get() as usize) << 20);
        let router = Arc::new(Router::new(api.clone(), Gate::new(api.clone(), uploads)).await);
        let housekeeping = Housekeeping::new(api.clone(), &settings);
        housekeeping.expire().await;

        let bound = listener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|cause| StartError::Listen { address, cause })?;
        let drain_delay = settings.drain_delay.map_or(Duration::ZERO, |span| span.0);
        Ok(Self { listener, address, tls, api, router, housekeeping, admin_token, drain_delay })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn admin_token(&self) -> Option<&str> {
        Some(&self.admin_token)
    }

    /// Serves until `shutdown`, then reports not ready, stops accepting, and lets calls in flight finish.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, tls, api, router, housekeeping, drain_delay, .. } = self;
        let stop = async {
            shutdown.await;
            tracing::info!("shutting down");
            router.begin_draining().await;
            tokio::time::sleep(drain_delay).await;
            api.shutdown.cancel();
            tokio::time::sleep(limits::DRAIN_TIME).await;
            tracing::warn!("calls still in flight are cut off");
        };
        tokio::select! {
            () = listener::serve(listener, tls, router.clone(), api.shutdown.clone()) => {}
            () = stop => {}
            () = api.engine.upkeep() => {}
            () = housekeeping.run() => {}
            () = router.report_health() => {}
        }
        if let Ok(Err(error)) = tokio::time::timeout(limits::WAIT_TIME, api.audit.flush()).await {
            tracing::error!("the last audit entries and sightings were not written: {error}");
        }
    }
}
