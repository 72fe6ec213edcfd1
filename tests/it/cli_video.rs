//! `eigenfaced stream`, `watch` and `sightings`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use eigenfaced::proto::{IdentifyStreamRequest, identify_stream_request::Frame};
use eigenfaced::synthetic;
use eigenfaced::vision::{self, Color, Picture, Size};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::cli::{column, records, run, with_people, write};
use crate::support::{Daemon, Setup, drawn, eventually, face_set, read};

const RATE: usize = 5;

/// A command that goes on running. It is killed when dropped.
struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    fn start(daemon: &Daemon, name: &str, line: &str) -> Self {
        let [stdout, stderr] =
            ["out", "err"].map(|ending| daemon.setup.scratch().join(format!("{name}.{ending}")));
        let mut command = daemon.cli();
        command.args([name, "--json"]).args(line.split_whitespace());
        let child =
            command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap()).spawn();
        Self { child: child.unwrap(), stdout, stderr }
    }

    async fn watch(daemon: &Daemon) -> Self {
        let watch = Self::start(daemon, "watch", "");
        eventually("it watches", async || watch.stderr().contains("Watching").then_some(())).await;
        watch
    }

    fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// All that it has printed, once that is at least `count` records.
    async fn records(&self, count: usize) -> Vec<Value> {
        eventually("the records are printed", async || {
            let printed = fs::read_to_string(&self.stdout).unwrap();
            let records: Vec<_> = printed.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
            (records.len() >= count).then_some(records)
        })
        .await
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    async fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = eventually("it exits", async || self.child.try_wait().unwrap()).await;
        assert!(status.success(), "{status}: {}", self.stderr());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Encodes frames of one size, at `RATE` a second.
fn write_video(path: &Path, frames: &[Picture]) {
    let (size, rate) = (frames[0].size().to_string(), RATE.to_string());
    let mut ffmpeg = Command::new("ffmpeg")
        .args(["-v", "error", "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", &size, "-r", &rate, "-i", "-"])
        .args(["-c:v", "mpeg4", "-q:v", "2"])
        .arg(path)
        .stdin(Stdio::piped())
        .spawn()
        .expect("ffmpeg is installed");
    let mut input = ffmpeg.stdin.take().unwrap();
    frames.iter().for_each(|frame| input.write_all(frame.to_color(Color::Rgb).pixels()).unwrap());
    drop(input);
    assert!(ffmpeg.wait().unwrap().success());
}

/// The picture moved sideways, with what leaves at one edge coming in at the other.
fn panned(picture: &Picture, pixels: usize) -> Picture {
    let (mut moved, channels) = (picture.pixels().to_vec(), picture.color().channels());
    moved
        .chunks_mut(picture.size().width as usize * channels)
        .for_each(|row| row.rotate_right(pixels * channels));
    Picture::new(picture.size(), picture.color(), moved).unwrap()
}

fn empty_room(size: Size) -> Picture {
    Picture::new(size, Color::Grey, (0..size.area()).map(|at| (80 + 80 * at / size.area()) as u8).collect())
        .unwrap()
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA and ffmpeg"]
async fn a_video_makes_one_event_for_each_visit() {
    let daemon = Setup::new().detector().start().await;
    let (folder, people) = (daemon.setup.scratch(), face_set("gt"));
    let (known, strangers) = people.split_at(18);
    let rows = known
        .iter()
        .flat_map(|(name, files)| files[..5].iter().map(move |file| format!("{};{name}\n", file.display())));
    write(folder.join("list.csv"), rows.collect::<String>());
    run(&daemon, "enroll list.csv --pick central").succeeded();

    // Each visitor crosses the picture for three seconds, in a photo that was not enrolled. One comes twice.
    let visitors =
        [&known[0], &known[1], &strangers[0], &known[2], &known[3], &known[0], &strangers[1], &known[4]];
    let mut frames = Vec::new();
    for (_, files) in visitors {
        let photo = vision::decode(&read(&files[7])).unwrap();
        frames.extend((0..3 * RATE).map(|step| panned(&photo, 4 * step)));
        frames.extend(vec![empty_room(photo.size()); 3 * RATE]);
    }
    write_video(&folder.join("door.mkv"), &frames);

    let watch = Running::watch(&daemon).await;
    assert_eq!(records(&daemon, "stream --camera door door.mkv").len(), frames.len(), "no frame is dropped");
    let events = watch.records(visitors.len()).await;
    assert_eq!(events, records(&daemon, "sightings --camera door"));
    assert_eq!(
        column(&events, "sequence"),
        (0..visitors.len()).map(|visit| visit * 6 * RATE).collect::<Value>()
    );

    let mut matched = 0;
    for (event, visitor) in events.iter().zip(visitors).filter(|(event, _)| event["decision"] == "match") {
        assert_eq!(event["person"], visitor.0);
        matched += 1;
    }
    assert!(matched >= 4, "only {matched} of the 6 known visitors were named");
    let time =
        |event: &Value| event["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(
        events.windows(2).all(|pair| time(&pair[1]) - time(&pair[0]) == 6_000),
        "the times are the video's"
    );
}

#[tokio::test]
#[ignore = "needs ffmpeg"]
async fn a_recording_can_be_thinned_and_sent_as_jpeg() {
    let daemon = with_people().await;
    let frames: Vec<_> = (0..4 * RATE as u64).map(|shot| synthetic::face(2, 10 + shot)).collect();
    write_video(&daemon.setup.scratch().join("a:b.avi"), &frames);
    let answers = records(&daemon, "stream --camera hall ./a:b.avi --jpeg --fps 2 --start 1h");
    assert_eq!(answers.len(), 8);
    assert!(answers.iter().all(|answer| answer["faces"][0]["person"] == "p2"));
    let seen =
        eventually("the visit is listed", async || records(&daemon, "sightings --until 59min").pop()).await;
    assert_eq!(seen["person"], "p2");

    write(daemon.setup.scratch().join("page.mp4"), "<html>");
    run(&daemon, "stream --camera hall page.mp4").failed_with("page.mp4");
}

#[tokio::test]
#[ignore = "needs ffmpeg"]
async fn a_live_source_is_reconnected_and_its_password_is_never_printed() {
    let daemon = with_people().await;
    let path = daemon.setup.scratch().join("live.mkv");
    write_video(&path, &(10..20).map(|shot| synthetic::face(3, shot)).collect::<Vec<_>>());

    // A camera that fails its first viewer, and gives each later one the short video.
    let camera = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = format!("http://admin:hunter2@{}/live.mkv?key=hunter3", camera.local_addr().unwrap());
    let video = [b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &read(path)[..]].concat();
    std::thread::spawn(move || {
        for (number, mut viewer) in camera.incoming().flatten().enumerate() {
            BufReader::new(&viewer).lines().map_while(Result::ok).find(String::is_empty);
            let _ = viewer.write_all(if number == 0 { b"HTTP/1.1 503 Busy\r\n\r\n" } else { &video });
        }
    });

    let mut stream = Running::start(&daemon, "stream", &format!("--camera gate {source}"));
    eventually("it reads twice", async || (stream.stderr().matches("Reading").count() > 1).then_some(()))
        .await;
    assert_eq!(stream.records(1).await[0]["faces"][0]["person"], "p3");
    stream.stop().await;
    assert!(
        stream.stderr().contains("ffmpeg failed") && !stream.stderr().contains("hunter"),
        "{}",
        stream.stderr()
    );
}

/// One visit by a drawn person, once it is in the log.
async fn visit(daemon: &Daemon, person: u64) {
    let frames = (10..16).map(move |shot| IdentifyStreamRequest {
        camera: "door".into(),
        frame: Some(Frame::Image(drawn(person, shot))),
        recorded: true,
        ..Default::default()
    });
    let call = daemon.client().await.recognition().identify_stream(tokio_stream::iter(frames)).await;
    let mut answers = call.unwrap().into_inner();
    while answers.message().await.unwrap().is_some() {}
    eventually("the visit is listed", async || {
        records(daemon, &format!("sightings --person p{person}")).pop()
    })
    .await;
}

#[tokio::test]
async fn watch_misses_and_repeats_nothing_across_restarts() {
    let mut daemon = with_people().await;
    visit(&daemon, 0).await;
    let mut watch = Running::watch(&daemon).await;
    // The first restart comes before it has printed a sighting, and the second after.
    for person in [1, 2] {
        watch.signal(Signal::STOP);
        let address = daemon.address.clone();
        let mut setup = daemon.kill();
        setup.listen = address;
        daemon = setup.start().await;
        visit(&daemon, person).await;
        watch.signal(Signal::CONT);
        watch.records(person as usize).await;
    }
    watch.stop().await;
    assert_eq!(column(&watch.records(2).await, "person"), json!(["p1", "p2"]));
    assert_eq!(column(&records(&daemon, "watch --after 0 --count 3"), "person"), json!(["p0", "p1", "p2"]));
}
