//! A crowd that sends the worst that it may, and worse, cannot take the daemon past 1 GiB.

use std::{collections::BTreeMap, fs};

use bytes::Bytes;
use eigenfaced::{limits::MESSAGE_BYTES, proto::*, vision};
use futures_util::future;
use image::{ExtendedColorType, ImageEncoder, codecs::png::PngEncoder};
use tonic::Code;

use super::{gallery::*, limits::grey_file, logged_errors, wire};
use crate::support::*;

/// The most that has ever been resident, which the kernel keeps count of.
pub fn peak_memory(daemon: &Daemon) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    kibibytes.trim().parse::<usize>().unwrap() << 10
}

/// 16-bit colour with alpha, which needs the most memory for each pixel.
fn costliest_picture() -> Bytes {
    let (side, mut file) = (6_900, Vec::new());
    let mut samples = vec![0; side * side * 8];
    samples[6..8].fill(255);
    PngEncoder::new(&mut file)
        .write_image(&samples, side as u32, side as u32, ExtendedColorType::Rgba16)
        .unwrap();
    assert!(vision::inspect(&file).unwrap().memory > vision::MAX_MEMORY / 100 * 95);
    file.into()
}

#[tokio::test]
async fn two_hundred_of_the_heaviest_callers_get_answers_or_refusals_within_a_gibibyte() {
    let (daemon, client, _) = populate(Setup::new(), 0..4).await;
    let before = identify(&client, "", small(0, 5)).await;
    let ask = |image: &Bytes| wire::framed(&IdentifyRequest { image: image.clone(), ..Default::default() });
    let (largest, costliest) = (grey_file(10_000, 6_500, vision::MAX_IMAGE_BYTES), costliest_picture());
    let enrol_all =
        |image: &Bytes, n| wire::framed(&enroll_request("", vec![(drawn_name(0), image.clone()); n]));
    let half_a_frame = wire::framed(&frame("door", vec![0; 2 << 20].into())).slice(..1 << 20);
    let (identify_one, stream) = ("Recognition/Identify", "Recognition/IdentifyStream");
    let kinds = [
        ("largest file", identify_one, ask(&largest)),
        ("costliest picture", identify_one, ask(&costliest)),
        ("largest frame", stream, wire::framed(&frame("door", largest.clone()))),
        ("largest enrolment", "Gallery/Enroll", enrol_all(&largest, 1)),
        ("largest body", identify_one, largest.clone()),
        ("too many bytes", identify_one, ask(&grey_file(32, 40, vision::MAX_IMAGE_BYTES + 1))),
        ("too many pixels", identify_one, ask(&grey_file(60_000, 60_000, 100))),
        ("too many images", "Gallery/Enroll", enrol_all(&Bytes::new(), 1_000_000)),
        (
            "too long",
            identify_one,
            [wire::prefix(MESSAGE_BYTES + 1), vec![0; MESSAGE_BYTES + 1]].concat().into(),
        ),
        ("stalled", stream, half_a_frame),
    ];

    let crowd = kinds.iter().cycle().take(200).map(async |(kind, method, bytes)| {
        let (client, bytes) = (daemon.client().await, bytes.clone());
        let outcome = if *kind == "largest body" {
            let status =
                wire::post(&client, method, "image/x-portable-graymap", wire::whole(bytes)).await.status();
            assert!([200, 429].contains(&status.as_u16()), "{kind}: {status}");
            status.to_string()
        } else {
            let body = if *kind == "stalled" { wire::stalled(bytes) } else { wire::whole(bytes) };
            let status = wire::grpc(&client, method, body).await;
            let unless_busy = match *kind {
                "stalled" => Code::DeadlineExceeded,
                _ if kind.starts_with("too") => Code::InvalidArgument,
                _ => Code::Ok,
            };
            assert!([unless_busy, Code::ResourceExhausted].contains(&status.code()), "{kind}: {status}");
            format!("{:?}", status.code())
        };
        (*kind, outcome)
    });
    let mut outcomes = BTreeMap::new();
    future::join_all(crowd).await.into_iter().for_each(|it| *outcomes.entry(it).or_insert(0) += 1);

    for image in [largest, costliest] {
        try_identify(&client, "", image).await.unwrap();
    }
    assert_eq!(identify(&client, "", small(0, 5)).await.candidates[0].person, before.candidates[0].person);
    try_enrol(&client, 4..5).await.unwrap();
    assert_eq!(logged_errors(&daemon), [""; 0]);
    println!("peak {} MiB, with {outcomes:#?}", peak_memory(&daemon) >> 20);
    assert!(peak_memory(&daemon) < 1 << 30);
}
