//! Accepts connections, and serves HTTP/2 and HTTP/1.1 on each, within the limits on connections and time.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::body::Body;

use super::{router::Router, tls::Tls};
use crate::limits;

/// What a client may send ahead of being read. A call that waits for memory leaves its window unread, so the
/// connection's is the larger, to keep the calls beside it moving.
const CALL_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = CALL_WINDOW * limits::CALLS_PER_CONNECTION;
const PING_INTERVAL: Duration = Duration::from_secs(30);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(limits::CONNECTIONS as u32)
}

/// Returns after `shutdown`, once every connection has closed. Dropping it closes them.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    router: Arc<Router>,
    shutdown: CancellationToken,
) {
    let mut connections = JoinSet::new();
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok(_) if connections.len() >= limits::CONNECTIONS => {
                tracing::warn!("refused a connection: the limit of {} is reached", limits::CONNECTIONS);
            }
            Ok((socket, _)) => {
                let _ = socket.set_nodelay(true);
                let (tls, router, shutdown) = (tls.clone(), router.clone(), shutdown.clone());
                connections.spawn(async move {
                    let Some(tls) = tls else { return converse(socket, router, shutdown).await };
                    match timeout(limits::HANDSHAKE_TIME, tls.acceptor().accept(socket)).await {
                        Ok(Ok(stream)) => converse(stream, router, shutdown).await,
                        Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
                        Err(_) => tracing::debug!("a TLS handshake timed out"),
                    }
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.join_all().await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Arc<Router>,
    shutdown: CancellationToken,
) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(limits::STALL_TIME);
    (builder.http2().timer(TokioTimer::new()))
        .max_concurrent_streams(limits::CALLS_PER_CONNECTION)
        .initial_stream_window_size(CALL_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(CALL_WINDOW / 2)
        .keep_alive_interval(PING_INTERVAL);
    let used = Arc::new(AtomicBool::new(false));
    let service = service_fn({
        let used = used.clone();
        move |request: http::Request<Incoming>| {
            used.store(true, Ordering::Relaxed);
            let router = router.clone();
            async move { Ok::<_, Infallible>(router.route(request.map(Body::new)).await) }
        }
    });
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let never_used = async {
        sleep(limits::HANDSHAKE_TIME).await;
        if used.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        _ = &mut connection => return,
        () = shutdown.cancelled() => {}
        () = never_used => {}
    }
    connection.as_mut().graceful_shutdown();
    // A peer that has never made a request may not answer the goodbye either.
    if timeout(Duration::from_secs(1), &mut connection).await.is_err() && used.load(Ordering::Relaxed) {
        let _ = connection.await;
    }
}
