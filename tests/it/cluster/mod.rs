//! Three daemons on one PostgreSQL, behind HAProxy.

mod agreement;
mod failures;
mod storage;

use bytes::Bytes;
use eigenfaced::{
    client::{Client, Options},
    proto::*,
    store::Key,
};
use futures_util::future::join_all;
use tempfile::NamedTempFile;
use tonic::{Code, Request, Status};

use crate::{
    servers::{Database, Proxy, Relay, free_port},
    support::*,
};

struct Cluster {
    proxy: Proxy,
    replicas: Vec<Daemon>,
    /// Between the first replica and the database.
    link: Relay,
    database: Database,
    _key: NamedTempFile,
}

impl Cluster {
    /// The replicas start at once, on an empty database.
    async fn start() -> Self {
        let (database, key) = (Database::start(), new_key());
        let link = Relay::to(database.port);
        let starting = [link.port, database.port, database.port]
            .map(|port| replica(&Database::url_at(port), &key).args(["--drain-delay", "3s"]).start());
        let replicas = join_all(starting).await;
        let proxy = Proxy::start(replicas.iter().map(|replica| replica.address.as_str()));
        Self { proxy, replicas, link, database, _key: key }
    }

    /// One for each replica.
    async fn clients(&self) -> [Client; 3] {
        join_all(self.replicas.iter().map(Daemon::client)).await.try_into().unwrap()
    }

    async fn proxied(&self) -> Client {
        let options = Options {
            address: self.proxy.address.clone(),
            token: Some(self.replicas[0].admin_token.clone()),
            ca: Some(self.proxy.certificate.clone()),
            ..Options::default()
        };
        Client::connect(&options).await.unwrap()
    }

    /// Waits until every replica is ready and has seen all commits so far.
    async fn settle(&self) {
        for client in self.clients().await {
            let list = async || client.gallery().list_collections(at(LATEST, Default::default())).await.ok();
            eventually("the replica has caught up", list).await;
        }
    }
}

fn new_key() -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, Key::random().to_hex()).unwrap();
    file
}

/// It keeps its port when it restarts.
fn replica(url: &str, key: impl AsRef<std::path::Path>) -> Setup {
    let mut setup = Setup::new().args(["--store", url]).env("EIGENFACED_KEY_FILE", key.as_ref());
    setup.listen = format!("127.0.0.1:{}", free_port());
    setup
}

/// A request to be answered from `revision` or later.
fn at<T>(revision: impl ToString, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(MIN_REVISION, revision.to_string().parse().unwrap());
    request
}

fn probe(image: Bytes) -> IdentifyRequest {
    IdentifyRequest { image, ..Default::default() }
}

/// Whether the replica matches a drawn person's first picture to them.
async fn knows(client: &Client, person: u64) -> Result<bool, Status> {
    Ok(try_identify(client, "", drawn(person, 0)).await?.faces[0].person == drawn_name(person))
}

async fn kept_models(client: &Client, collection: &str) -> Vec<Model> {
    let request = ListModelsRequest { collection: collection.into(), ..Default::default() };
    client.models().list_models(at(LATEST, request)).await.unwrap().into_inner().models
}

/// Shows a drawn person to a camera, for one visit.
async fn visit(client: &Client, camera: &str, person: u64) {
    let frames = Vec::from_iter((0..5).map(|sequence| IdentifyStreamRequest {
        camera: camera.into(),
        sequence,
        frame: Some(identify_stream_request::Frame::Image(drawn(person, 0))),
        recorded: true,
        ..Default::default()
    }));
    let call = client.recognition().identify_stream(at(LATEST, tokio_stream::iter(frames))).await;
    let mut answers = call.unwrap().into_inner();
    while answers.message().await.unwrap().is_some() {}
}

/// The status and body of a page.
fn get(replica: &Daemon, path: &str) -> (u16, String) {
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let request = agent.get(format!("http://{}{path}", replica.address));
    let mut response =
        request.header("authorization", format!("Bearer {}", replica.admin_token)).call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

async fn until_not_training(replica: &Daemon) {
    let is_idle = async || get(replica, "/metrics").1.contains("trainings_running 0\n").then_some(());
    eventually("the replica has stopped training", is_idle).await;
}
