//! Training at its limits: the memory for large chips, and what a sampled fit loses against the exact one.

use eigenfaced::{
    eigen::{self, Eigenfaces},
    limits::TRAINING_FACES,
    proto::*,
    vision,
};

use crate::{
    faces::{Crowd, SHOTS},
    measure::*,
    support::*,
};

const FACES: u64 = 100_000;

pub async fn report() {
    large_chips().await;
    sampling();
}

async fn large_chips() {
    let daemon = Daemon::start().await;
    let (client, set) = (daemon.client().await, face_set("gt"));
    let photos = set.iter().flat_map(|(name, files)| files.iter().map(|file| (name.clone(), read(file))));
    let layout = Layout { width: 640, height: 480, framing: Framing::Whole.into(), ..Default::default() };
    let request =
        CreateCollectionRequest { collection: "large".into(), layout: Some(layout), expire_time: None };
    client.gallery().create_collection(request).await.unwrap();
    enrol(&client, "large", photos.take(216)).await;
    let took = timed(train(&client, "large", Settings::default())).await;
    header(&["Chips", "Retraining", "Peak memory"]);
    row(&["216 of 640x480".into(), time(took), peak_memory(&daemon)]);
}

fn sampling() {
    let crowd = Crowd::new();
    let pixels = |face: u64| vision::decode(&crowd.face(face / SHOTS, face % SHOTS)).unwrap().into_pixels();
    let faces: Vec<_> = (0..FACES + 2_000).map(pixels).collect();
    let faces: Vec<&[u8]> = faces.iter().map(Vec::as_slice).collect();
    let (gallery, unseen) = faces.split_at(FACES as usize);
    let missed = |fitted: &Eigenfaces| {
        let (mut outside, mut inside) = (0.0, 0.0);
        for face in fitted.project_all(unseen) {
            outside += f64::from(face.residual).powi(2);
            inside += face.weights.iter().map(|&weight| f64::from(weight).powi(2)).sum::<f64>();
        }
        outside / (outside + inside)
    };
    header(&["Faces in the fit", "Variance of unseen faces that 256 eigenfaces miss"]);
    for faces in [gallery, &gallery[..TRAINING_FACES]] {
        let fitted = eigen::fit(faces, &Default::default(), &|| false).unwrap();
        row(&[faces.len().to_string(), format!("{:.2}%", 100.0 * missed(&fitted))]);
    }
}
