//! Every other call and command, through each interface, on small and large inputs.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use eigenfaced::{
    eigen, matching,
    proto::*,
    search::Index,
    vision::{self, Detector, Layout, Size},
};
use serde_json::json;

use crate::{
    faces::{self, Crowd},
    measure::*,
    support::*,
};

const RUNS: usize = 21;

pub async fn report() {
    let daemon = Setup::new().detector().start().await;
    let client = daemon.client().await;
    let crop = faces::enrol_set(&client, "crops", "yaleb").await.remove(0);
    let photo = faces::enrol_set(&client, "photos", "gt").await.remove(0);
    let large = faces::jpeg(&vision::decode(&photo).unwrap().resize(Size::new(4000, 3000)));
    let layout =
        eigenfaced::proto::Layout { width: 160, height: 180, color: Color::Rgb.into(), ..Default::default() };
    let request =
        CreateCollectionRequest { collection: "colour".into(), layout: Some(layout), expire_time: None };
    client.gallery().create_collection(request).await.unwrap();
    faces::enrol_set(&client, "colour", "gt").await;

    header(&["Call", "Picture", "Library", "gRPC", "JSON over HTTP", "CLI"]);
    let colour = Layout { size: Size::new(160, 180), color: vision::Color::Rgb, ..Layout::DETECT };
    let whole = Layout::choose([(vision::inspect(&crop).unwrap().size, true)]);
    let cases = [
        ("168x192 crop", "crops", "yaleb", whole, &crop),
        ("640x480 photo", "photos", "gt", Layout::DETECT, &photo),
        ("12-megapixel photo", "photos", "gt", Layout::DETECT, &large),
        ("640x480, 160x180 colour chips", "colour", "gt", colour, &photo),
    ];
    for (picture, collection, set, layout, image) in cases {
        let library = library(set, layout, image).await;
        for (call, library) in ["Identify", "Verify", "Project", "Reconstruct"].into_iter().zip(library) {
            let remote = remote(&daemon, call, collection, &face_set(set)[0].0, image).await.map(time);
            row(&[&[call.into(), picture.into(), library.map(time).unwrap_or_default()][..], &remote]
                .concat());
        }
    }
    commands(&daemon).await;
}

/// From the file's bytes to the answer. The library has no Verify of its own.
async fn library(set: &str, layout: Layout, image: &Bytes) -> [Option<Duration>; 4] {
    let detector = Detector::open(Some(&detector_file())).unwrap();
    let chip = |bytes: &[u8]| {
        let picture = vision::decode(bytes).unwrap();
        match layout.framing {
            vision::Framing::Whole => layout.whole(&picture),
            vision::Framing::Detect => layout.align(&picture, &detector.detect(&picture).unwrap()[0]),
        }
    };
    let chips: Vec<_> =
        face_set(set).iter().flat_map(|(_, files)| &files[..5]).map(|file| chip(&read(file))).collect();
    let (chips, people): (Vec<_>, Vec<_>) = chips.iter().zip((0..).map(|at| at / 5)).unzip();
    let images: Vec<_> = chips.iter().map(|chip| chip.pixels()).collect();
    let eigenfaces = eigen::fit(&images, &Default::default(), &|| false).unwrap();
    let matcher =
        matching::train(Default::default(), &chips, &people, layout.framing, &eigenfaces, &|| false).unwrap();
    let mut index = Index::new(matcher.width());
    (0..)
        .zip(matcher.templates(&chips, &eigenfaces))
        .for_each(|(face, it)| index.insert(face, face / 5, &it));
    let probe = || {
        let chip = chip(image);
        matcher.probe(&chip, &eigenfaces.project(chip.pixels()))
    };
    let rebuild = || {
        let pixels = eigenfaces.reconstruct(&eigenfaces.project(chip(image).pixels()).weights, None).unwrap();
        vision::Picture::new(layout.size, layout.color, pixels).unwrap().to_png()
    };
    let identify = median(RUNS, async |_| index.nearest(&probe().template, 3)).await;
    [
        Some(identify),
        None,
        Some(median(RUNS, async |_| probe()).await),
        Some(median(RUNS, async |_| rebuild()).await),
    ]
}

/// Through gRPC, JSON and the CLI.
async fn remote(daemon: &Daemon, call: &str, collection: &str, person: &str, image: &Bytes) -> [Duration; 3] {
    let mut client = daemon.client().await.recognition();
    let grpc = median(RUNS, async |_| {
        let (collection, person, image) = (collection.to_owned(), person.to_owned(), image.clone());
        match call {
            "Identify" => {
                client.identify(IdentifyRequest { collection, image, ..Default::default() }).await.map(drop)
            }
            "Verify" => {
                client.verify(VerifyRequest { collection, person, image, threshold: None }).await.map(drop)
            }
            "Project" => {
                client.project(ProjectRequest { collection, image, include_chip: false }).await.map(drop)
            }
            _ => {
                let source = Some(reconstruct_request::Source::Image(image));
                client
                    .reconstruct(ReconstructRequest { collection, source, components: None })
                    .await
                    .map(drop)
            }
        }
        .unwrap();
    })
    .await;

    let mut body = json!({ "collection": collection, "image": STANDARD.encode(image) });
    let mut words = vec![call.to_lowercase(), "probe".into(), "--collection".into(), collection.into()];
    match call {
        "Verify" => {
            body["person"] = person.into();
            words.insert(1, person.into());
        }
        "Reconstruct" => words.extend(["--out".into(), "rebuilt.png".into()]),
        _ => {}
    }
    fs::write(daemon.setup.scratch().join("probe"), image).unwrap();
    [grpc, http(daemon, &format!("Recognition/{call}"), &body).await, cli(daemon, RUNS, &words).await]
}

/// On one kept-alive connection.
async fn http(daemon: &Daemon, method: &str, body: &serde_json::Value) -> Duration {
    let (body, token) = (body.to_string(), &daemon.admin_token);
    let request = format!(
        "POST /eigenface.v1.{method} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut connection = BufReader::new(TcpStream::connect(&daemon.address).unwrap());
    connection.get_ref().set_nodelay(true).unwrap();
    median(RUNS, async |_| {
        connection.get_mut().write_all(request.as_bytes()).unwrap();
        let head: Vec<_> =
            connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert!(head[0].contains("200"), "{head:?}");
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
        connection.read_exact(&mut vec![0; length]).unwrap();
    })
    .await
}

async fn cli(daemon: &Daemon, runs: usize, words: &[impl AsRef<std::ffi::OsStr>]) -> Duration {
    median(runs, async |_| {
        let output = daemon.cli().env("EIGENFACED_DETECTOR", detector_file()).args(words).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    })
    .await
}

async fn commands(daemon: &Daemon) {
    header(&["Command", "Time"]);
    let run = async |what: &str, runs, line: &str| {
        let set = |word: &str| word.strip_prefix('@').map(|set| test_data().join("faces").join(set));
        let words: Vec<_> = line.split(' ').map(|word| set(word).unwrap_or(Path::new(word).into())).collect();
        row(&[what, &time(cli(daemon, runs, &words).await)]);
    };
    run("`--version`", RUNS, "--version").await;
    run("`enroll`, 400 crops", 1, "enroll -c orl @orl").await;
    run("`enroll`, 375 photos", 1, "enroll -c gt --pick central @gt").await;
    run("`identify`, 375 photos", 1, "identify -c gt @gt").await;
    run("`evaluate`, 400 crops", 1, "evaluate @orl").await;
    run("`evaluate`, 375 photos", 1, "evaluate --pick central @gt").await;
    run("`model images`, 256 eigenfaces", 3, "model images -c orl --out pictures").await;
    run("`model export`, the same for OpenCV", 1, "model export -c orl model.yml").await;
    run("`model import` of that", 1, "model import -c imported model.yml --size 92x112").await;

    let crowd = Crowd::new();
    let gallery = (0..10_000).map(|person| (faces::name(person), crowd.face(person, 0))).collect::<Vec<_>>();
    for faces in gallery.chunks(1_000) {
        let request = EnrollRequest { retrain: Retrain::Later.into(), ..enroll_request("", faces.to_vec()) };
        daemon.client().await.gallery().enroll(request).await.unwrap();
    }
    run("`train`, 10,000 people", 1, "train").await;
    run("`people list`, 10,000 people", 3, "people list").await;
    for (what, method, body) in [
        ("a page of people", "ListPeople", json!({})),
        ("a search", "ListPeople", json!({ "search": "9999" })),
        ("likely mislabels among 1,000 faces", "ListFaces", json!({ "mislabelled": true })),
    ] {
        let took = http(daemon, &format!("Gallery/{method}"), &body).await;
        row(&[format!("The console's call for {what}, 10,000 people"), time(took)]);
    }
    run("`backup` of all the above", 1, "backup --include-key all.backup").await;
    run("`restore` of that", 1, "restore all.backup --data restored").await;
    let size = fs::metadata(daemon.setup.scratch().join("all.backup")).unwrap().len();
    println!("\nThe archive has {} MiB.", size >> 20);
}
