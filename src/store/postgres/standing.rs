//! Connections that stay open: one that listens for news, and one for each lock that is held.

use std::{convert::Infallible, future::poll_fn, sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex};
use tokio::time::sleep;
use tokio_postgres::Client;
use tokio_util::task::AbortOnDropHandle;

use super::{
    server::Server,
    session::{STEP_TIME, Session, within},
};
use crate::store::{Id, Lock, StoreError};

const HEARTBEAT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Only ever wakes a poll early, so news that is missed costs nothing but time.
#[derive(Default)]
pub struct News {
    unread: Mutex<bool>,
    arrived: Condvar,
}

impl News {
    pub fn wait(&self, timeout: Duration) {
        let mut unread = self.unread.lock();
        if !*unread {
            self.arrived.wait_for(&mut unread, timeout);
        }
        *unread = false;
    }

    pub async fn listen(self: Arc<Self>, server: Server) {
        loop {
            if let Err(error) = self.listen_until_lost(&server).await {
                tracing::debug!("not listening for other daemons' writes: {error}");
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn listen_until_lost(&self, server: &Server) -> Result<(), StoreError> {
        let (client, mut connection) = within(STEP_TIME, server.config.connect(server.tls.clone())).await?;
        let hear = async {
            while poll_fn(|context| connection.poll_message(context)).await.transpose()?.is_some() {
                self.announce();
            }
            Ok(())
        };
        let ask = async {
            within(STEP_TIME, client.batch_execute("LISTEN eigenfaced")).await?;
            self.announce();
            keep_alive(&client).await
        };
        tokio::select! {
            heard = hear => heard,
            Err(error) = ask => Err(error),
        }
    }

    fn announce(&self) {
        *self.unread.lock() = true;
        self.arrived.notify_all();
    }
}

/// The lock lasts as long as the session, which the server ends after ten seconds without a heartbeat.
pub async fn try_lock(session: &mut Session, id: Id) -> Result<Option<Lock>, StoreError> {
    let key = u128::from(id);
    let key = (key >> 64 ^ key) as i64;
    let sql = "SELECT set_config('idle_session_timeout', '10s', false) WHERE pg_try_advisory_lock($1)";
    if session.execute(sql, &[&key]).await? == 0 {
        return Ok(None);
    }
    Ok(session.detach().map(|client| -> Lock {
        Box::new(AbortOnDropHandle::new(tokio::spawn(async move {
            let Err(error) = keep_alive(&client).await;
            tracing::warn!("lost the lock on {id}: {error}");
        })))
    }))
}

async fn keep_alive(client: &Client) -> Result<Infallible, StoreError> {
    loop {
        sleep(HEARTBEAT).await;
        within(STEP_TIME, client.batch_execute("SELECT")).await?;
    }
}
