//! Up to each limit a call is served, and past it the refusal names the limit. Cancelled work stops.

use std::{fs, time::Duration};

use bytes::Bytes;
use eigenfaced::{client::Client, limits::*, proto::*, synthetic, vision};
use futures_util::{TryStreamExt, future, stream};
use http::StatusCode;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::{Code, Status};

use super::{assert_says, gallery::*, wire};
use crate::support::*;

/// `call` is given the amount to send.
async fn assert_limit<T>(limit: usize, call: impl AsyncFn(usize) -> Result<T, Status>) {
    let refusal = call(limit + 1).await.err().unwrap_or_else(|| panic!("{limit} is not a limit"));
    assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
    assert_says(refusal.message(), &limit.to_string());
    call(limit).await.unwrap_or_else(|status| panic!("{limit} itself is refused: {status}"));
}

/// A PGM that states this size and holds this many bytes in all.
pub fn grey_file(width: usize, height: usize, length: usize) -> Bytes {
    let mut file = format!("P5\n{width} {height}\n255\n\x7f").into_bytes();
    file.resize(length, 0);
    file.into()
}

#[tokio::test]
async fn each_amount_in_a_request_is_served_up_to_its_limit_and_refused_past_it() {
    let (_daemon, client, _) = populate(Setup::new(), 0..3).await;
    let label = async |labels| {
        let request = UpdatePersonRequest { person: drawn_name(0), labels, ..Default::default() };
        client.gallery().update_person(request).await
    };
    let create = async |collection, width| {
        let layout = Some(Layout { framing: Framing::Whole.into(), width, height: 16, color: 0 });
        client
            .gallery()
            .create_collection(CreateCollectionRequest { collection, layout, expire_time: None })
            .await
    };
    assert_limit(vision::MAX_IMAGE_BYTES, async |n| try_identify(&client, "", grey_file(32, 40, n)).await)
        .await;
    assert_limit(vision::MAX_PIXELS as usize, async |n| {
        try_identify(&client, "", grey_file(10_000, n.div_ceil(10_000), n + 20_000)).await
    })
    .await;
    assert_limit(IMAGES_PER_CALL, async |n| {
        client.gallery().enroll(enroll_request("", vec![(drawn_name(0), small(0, 0)); n])).await
    })
    .await;
    assert_limit(CANDIDATES, async |n| {
        let request = IdentifyRequest { image: small(0, 0), top: n as u32, ..Default::default() };
        client.recognition().identify(request).await
    })
    .await;
    assert_limit(CHIP_SIDE as usize, async |n| create("wide".into(), n as u32).await).await;
    assert_limit(NAME_CHARS, async |n| create("李".repeat(n), 16).await).await;
    assert_limit(LABEL_CHARS, async |n| label([("0".into(), "李".repeat(n))].into()).await).await;
    assert_limit(LABELS_PER_PERSON, async |n| {
        label((0..n).map(|it| (it.to_string(), "x".into())).collect()).await
    })
    .await;
    assert_limit(COLLECTIONS_PER_TOKEN, async |n| {
        let (name, scope, collections) = ("t".into(), Scope::Identify.into(), vec!["a".into(); n]);
        client.admin().create_token(CreateTokenRequest { name, scope, collections, expire_time: None }).await
    })
    .await;
    assert_limit(CAMERAS_PER_STREAM, async |n| {
        let frames: Vec<_> = (0..n).map(|camera| frame(&camera.to_string(), small(0, 0))).collect();
        let answers = client.recognition().identify_stream(stream::iter(frames)).await?.into_inner();
        let refused = answers.try_collect::<Vec<_>>().await?.into_iter().find(|it| !it.error.is_empty());
        refused.map_or(Ok(()), |answer| Err(Status::invalid_argument(answer.error)))
    })
    .await;

    let mut request = enroll_request("large", vec![(drawn_name(0), small(0, 0)); 100]);
    request.layout = Some(Layout { framing: Framing::Whole.into(), width: 1_024, height: 1_024, color: 2 });
    assert_says(
        client.gallery().enroll(request).await.unwrap_err().message(),
        &CHIP_BYTES_PER_CALL.to_string(),
    );
}

#[tokio::test]
async fn a_request_that_is_too_long_is_refused_before_it_has_arrived() {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    for method in ["Recognition/Identify", "Recognition/IdentifyStream", "Models/ImportModel"] {
        let refusal = wire::grpc(&client, method, wire::stalled(wire::prefix(MESSAGE_BYTES + 1))).await;
        assert_says(refusal.message(), &MESSAGE_BYTES.to_string());
    }
    let mut socket = TcpStream::connect(&daemon.address).await.unwrap();
    let head = "POST /eigenface.v1.Recognition/Identify HTTP/1.1\r\ncontent-length: 100000000";
    socket
        .write_all(format!("{head}\r\nauthorization: Bearer {}\r\n\r\n", daemon.admin_token).as_bytes())
        .await
        .unwrap();
    assert_says(&until_closed(socket).await, "bytes in one request");
}

/// Two bytes on the wire make a hundred in memory, so these are counted before they are decoded.
#[tokio::test]
async fn a_request_of_millions_of_empty_fields_is_refused_without_being_built() {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    let images = b"\x12\0".repeat(8 << 20);
    let mut labels = Vec::new();
    prost::encoding::bytes::encode(2, &b"\x22\0".repeat(8 << 20), &mut labels);
    for (method, message) in [
        ("Gallery/Enroll", images),
        ("Gallery/Enroll", labels),
        ("Admin/CreateToken", b"\x1a\0".repeat(8 << 20)),
    ] {
        let refusal =
            wire::grpc(&client, method, wire::whole([wire::prefix(message.len()), message].concat())).await;
        assert_says(refusal.message(), "fields in one request");
    }
    assert!(super::overload::peak_memory(&daemon) < 128 << 20);
}

async fn until_closed(mut socket: TcpStream) -> String {
    let mut said = Vec::new();
    let _ = tokio::time::timeout(PATIENCE, socket.read_to_end(&mut said)).await.expect("it is closed");
    String::from_utf8_lossy(&said).into()
}

/// One test, since each case waits for a real timeout.
#[tokio::test]
async fn connections_and_requests_that_stall_are_ended() {
    let (plain, secure) = (Daemon::start().await, Setup::new().args(["--tls-self-signed"]).start().await);
    let client = plain.client().await;
    let openings: [(_, &[u8]); 5] = [
        (&plain, b""),
        (&plain, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
        (&plain, b"GET /livez HTTP/1.1\r\n\r\nGET /livez HT"),
        (&secure, b""),
        (&secure, b"\x16\x03\x01"),
    ];
    let connections = openings.map(async |(daemon, bytes)| {
        let mut socket = TcpStream::connect(&daemon.address).await.unwrap();
        socket.write_all(bytes).await.unwrap();
        until_closed(socket).await
    });
    let calls = ["Recognition/Identify", "Recognition/IdentifyStream"].map(async |method| {
        let status = wire::grpc(&client, method, wire::stalled(wire::prefix(1_000))).await;
        assert_eq!(status.code(), Code::DeadlineExceeded);
        assert_says(status.message(), &format!("{} seconds", STALL_TIME.as_secs()));
    });
    let json = async {
        let response = wire::post(&client, "Recognition/Identify", wire::JSON, wire::stalled("{")).await;
        assert_eq!(response.status(), StatusCode::GATEWAY_TIMEOUT);
    };
    tokio::join!(future::join_all(connections), future::join_all(calls), json);
}

#[tokio::test]
async fn streams_past_the_limit_are_refused_until_some_end() {
    let daemon = Daemon::start().await;
    let watch =
        async |client: &Client| client.recognition().watch_matches(WatchMatchesRequest::default()).await;
    let mut open = Vec::new();
    for _ in 0..4 {
        let client = daemon.client().await;
        open.extend(future::try_join_all((0..STREAMS / 4).map(|_| watch(&client))).await.unwrap());
    }
    let client = daemon.client().await;
    let refusal = watch(&client).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_says(refusal.message(), "open streams");
    try_enrol(&client, 0..2).await.unwrap();
    open.pop();
    eventually("a stream is admitted", async || watch(&client).await.ok()).await;
}

#[tokio::test]
async fn connections_past_the_limit_are_closed_until_some_end() {
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let most = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, most).unwrap();
    let daemon = Daemon::start().await;
    let greet = async || {
        let mut socket = TcpStream::connect(&daemon.address).await.ok()?;
        socket.write_all(b"GET /livez HTTP/1.1\r\n\r\n").await.ok()?;
        socket.read_u8().await.ok().map(|_| socket)
    };
    let mut open = Vec::new();
    for _ in 0..CONNECTIONS {
        open.push(greet().await.unwrap());
    }
    assert!(greet().await.is_none());
    open.pop();
    eventually("a connection is admitted", greet).await;
}

/// A small file that takes a good while to decode.
fn slow_picture() -> Bytes {
    synthetic::face(0, 0).resize(vision::Size::new(1_380, 1_680)).to_png().into()
}

#[tokio::test]
async fn work_past_the_queue_is_refused_as_overload() {
    let (daemon, client, _) = populate(Setup::new(), 0..3).await;
    let mut flat = vec![0; 3_200 * 4_000];
    flat[0] = 255;
    let image =
        vision::from_raw(vision::Size::new(3_200, 4_000), vision::Color::Grey, flat).unwrap().to_png();
    let request = wire::framed(&IdentifyRequest { image: image.into(), ..Default::default() });
    let mut calls = stream::FuturesUnordered::new();
    for _ in 0..2 * QUEUE / 128 {
        let (client, request) = (daemon.client().await, request.clone());
        calls.extend((0..128).map(|_| {
            let (client, body) = (client.clone(), wire::whole(request.clone()));
            async move { wire::grpc(&client, "Recognition/Identify", body).await }
        }));
    }
    let refusal = loop {
        let status = futures_util::StreamExt::next(&mut calls).await.expect("a call is refused");
        if status.code() != Code::Ok {
            break status;
        }
    };
    assert_eq!((refusal.code(), &*reason(&refusal)), (Code::ResourceExhausted, "OVERLOADED"));
    assert_says(refusal.message(), "queue");
    drop(calls);
    eventually("it serves again", async || try_identify(&client, "", small(0, 0)).await.ok()).await;
}

/// In hundredths of a second.
fn cpu_time(daemon: &Daemon) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", daemon.pid())).unwrap();
    stat.rsplit_once(')').unwrap().1.split(' ').skip(12).take(2).map(|it| it.parse::<u64>().unwrap()).sum()
}

#[tokio::test]
async fn an_enrolment_stops_when_its_caller_hangs_up() {
    let daemon = Daemon::start().await;
    let (client, image) = (daemon.client().await, slow_picture());
    let mut request =
        enroll_request("", vec![(drawn_name(0), image.clone()); (MESSAGE_BYTES / image.len() - 1).min(999)]);
    request.layout = Some(Layout { framing: Framing::Whole.into(), ..Default::default() });
    let (mut gallery, idle) = (client.gallery(), cpu_time(&daemon));
    tokio::select! {
        answer = gallery.enroll(request) => panic!("it ended too soon to tell: {:?}", answer.err()),
        () = eventually("it is at work", async || (cpu_time(&daemon) > idle + 20).then_some(())) => {}
    }
    eventually("the daemon is idle", async || {
        let before = cpu_time(&daemon);
        tokio::time::sleep(Duration::from_millis(500)).await;
        (cpu_time(&daemon) == before).then_some(())
    })
    .await;
    assert_eq!(names(&client).await, [""; 0]);
}

#[tokio::test]
async fn a_training_stops_when_its_caller_hangs_up() {
    let (_daemon, client, _) = populate(Setup::new(), 0..40).await;
    // A training may finish before the news arrives, but one that ignored it would finish every time.
    eventually("a training is stopped", async || {
        let before = model_ids(&client).await;
        let mut events = client.models().train(TrainRequest::default()).await.unwrap().into_inner();
        while let Some(train_response::Event::Progress(progress)) = events.message().await.unwrap()?.event
            && progress.fraction == 0.0
        {}
        drop(events);
        let ended = async || (wire::metric(&client, "trainings_running").await == 0.0).then_some(());
        eventually("the training ends", ended).await;
        (model_ids(&client).await == before).then_some(())
    })
    .await;
    assert_eq!(wire::metric(&client, r#"trainings_total{result="failed"}"#).await, 0.0);
}
