//! Deleted means gone, even for somebody who holds the master key.

use eigenfaced::{
    client::Client,
    proto::{export_person_response::Item, *},
};
use tonic::Code;

use super::{
    files,
    gallery::*,
    holds,
    reader::{Reader, Recovered},
};
use crate::support::*;

const OTHERS: std::ops::Range<u64> = 0..4;
const LEAVER: u64 = 9;
const BADGE: &str = "badge 31415926";
const CAMERA: &str = "the door that the leaver used";

/// A daemon that knows the leaver, and a reader who has been shown to recover all of it.
struct Scene {
    daemon: Daemon,
    client: Client,
    reader: Reader,
    /// The name, the label, the sighting's camera, and then each face's chip and template.
    traces: Vec<Vec<u8>>,
    /// Of the person, each face, and each model that saw them.
    ids: Vec<String>,
    faces: Vec<String>,
    /// From before the leaver came.
    innocent_model: String,
}

impl Scene {
    async fn new(settings: Settings) -> Self {
        let (daemon, client, _) = populate(Setup::new(), OTHERS).await;
        let innocent_model = train(&client, "", settings).await.id;
        let earlier = model_ids(&client).await;
        let mut request = enroll_request("", small_gallery(LEAVER..LEAVER + 1));
        request.images[0].labels.insert("badge".into(), BADGE.into());
        client.gallery().enroll(request).await.unwrap();
        train(&client, "", settings).await;
        visit(&client, "", CAMERA, small(LEAVER, 0)).await;
        visit(&client, "", "another door", small(0, 0)).await;

        let mut traces: Vec<Vec<u8>> = vec![drawn_name(LEAVER).into(), BADGE.into(), CAMERA.into()];
        let (mut ids, mut faces) = (model_ids(&client).await, Vec::new());
        ids.retain(|id| !earlier.contains(id));
        assert_eq!(ids.len(), 2, "the current model and a kept one saw the leaver");
        for item in export(&client, &drawn_name(LEAVER)).await {
            match item {
                Item::Person(person) => ids.push(person.id),
                Item::Face(face) => {
                    traces.push(eigenfaced::vision::decode(&face.chip).unwrap().into_pixels());
                    traces.push(face.template.iter().flat_map(|it| it.to_le_bytes()).collect());
                    faces.push(face.face.unwrap().id);
                }
                Item::Sighting(_) => {}
            }
        }
        ids.extend(faces.clone());
        let mut scene =
            Self { daemon, client, reader: Reader::default(), traces, ids, faces, innocent_model };

        let recovered = scene.read().await;
        assert_eq!(scene.found(&recovered), [true; 9]);
        assert_eq!(scene.ids.iter().filter(|id| recovered.blobs.contains(*id)).count(), 2 + 3);
        for bytes in files(&scene.daemon.setup.data).values() {
            assert!(!scene.traces.iter().any(|trace| holds(bytes, &trace[..trace.len().min(32)])));
        }
        scene
    }

    /// While the daemon runs, so that nothing is left to a shutdown or a start.
    async fn read(&mut self) -> Recovered {
        audit(&self.client).await;
        self.reader.read(&self.daemon.setup.data, &self.ids)
    }

    fn found(&self, recovered: &Recovered) -> Vec<bool> {
        self.traces.iter().map(|trace| recovered.holds(trace)).collect()
    }

    async fn assert_gone(&mut self) -> Recovered {
        let recovered = self.read().await;
        assert_eq!(self.found(&recovered), [false; 9]);
        assert!(!self.ids.iter().any(|id| recovered.blobs.contains(id)), "a chip or a model still opens");
        recovered
    }

    async fn wait_for_the_models_to_go(&self) {
        let gone = async || model_ids(&self.client).await.iter().all(|id| !self.ids.contains(id));
        eventually("the models that saw the leaver go", async || gone().await.then_some(())).await;
    }

    async fn assert_not_a_candidate(&self) {
        let request = IdentifyRequest { image: small(LEAVER, 0), top: 100, ..Default::default() };
        let face = self.client.recognition().identify(request).await.unwrap().into_inner().faces.remove(0);
        assert_eq!(face.candidates.len(), OTHERS.count());
        assert!(face.candidates.iter().all(|candidate| candidate.person != drawn_name(LEAVER)));
    }
}

#[tokio::test]
async fn the_master_key_recovers_nothing_of_a_deleted_person_and_the_model_is_as_if_they_never_came() {
    for settings in [Settings::default(), classic(8)] {
        let mut scene = Scene::new(settings).await;
        try_delete(&scene.client, "", &drawn_name(LEAVER), true).await.unwrap();
        let recovered = scene.assert_gone().await;
        assert!(recovered.holds(drawn_name(0)) && recovered.holds(chip(0, 0).pixels()), "the others stay");
        assert_eq!(
            sightings(&scene.client).await.iter().map(|it| &it.camera).collect::<Vec<_>>(),
            ["another door"]
        );

        let client = &scene.client;
        enrol(client, "twin", small_gallery(OTHERS)).await;
        let (twin, model) = (train(client, "twin", settings).await, current_model(client, "").await);
        assert_eq!(model, Model { id: model.id.clone(), create_time: model.create_time, ..twin });
        for probe in [small(LEAVER, 0), small(0, 5)] {
            let (ours, twins) =
                (project(client, "", probe.clone()).await, project(client, "twin", probe).await);
            assert_eq!(ours, ProjectResponse { model: model.id.clone(), ..twins });
        }
    }
}

#[tokio::test]
async fn a_deleted_face_goes_and_the_rest_of_its_person_stays() {
    let mut scene = Scene::new(classic(8)).await;
    let request = DeleteFaceRequest { face: scene.faces[0].clone(), wait: true, ..Default::default() };
    scene.client.gallery().delete_face(request).await.unwrap();
    let recovered = scene.read().await;
    let found = scene.found(&recovered);
    assert_eq!([found[0], found[3], found[4], found[5], found[7]], [true, false, false, true, true]);
    assert!(!scene.ids[..2].iter().any(|model| recovered.blobs.contains(model)));
}

#[tokio::test]
async fn matches_stop_at_once_and_an_erasure_that_a_kill_cuts_short_is_finished() {
    let mut scene = Scene::new(classic(8)).await;
    try_delete(&scene.client, "", &drawn_name(LEAVER), false).await.unwrap();
    scene.assert_not_a_candidate().await;
    scene.daemon = scene.daemon.kill().start().await;
    scene.client = scene.daemon.client().await;
    scene.wait_for_the_models_to_go().await;
    scene.assert_gone().await;
}

#[tokio::test]
async fn rollback_revives_nobody() {
    let mut scene = Scene::new(classic(8)).await;
    let mut models = scene.client.models();
    let to = |model: &str| RollbackRequest { model: model.into(), ..Default::default() };
    assert!(models.rollback(to(&scene.ids[1])).await.unwrap().into_inner().model.unwrap().pinned);
    try_delete(&scene.client, "", &drawn_name(LEAVER), true).await.unwrap();
    for model in &scene.ids[..2] {
        assert_eq!(models.rollback(to(model)).await.unwrap_err().code(), Code::NotFound);
    }
    models.rollback(to(&scene.innocent_model)).await.unwrap();
    scene.assert_not_a_candidate().await;
    scene.assert_gone().await;
}

#[tokio::test]
async fn a_person_is_erased_when_they_expire() {
    let mut scene = Scene::new(classic(8)).await;
    expiring(async |time| {
        let expiry = Some(update_person_request::Expiry::ExpireTime(time));
        let request = UpdatePersonRequest { person: drawn_name(LEAVER), expiry, ..Default::default() };
        scene.client.gallery().update_person(request).await
    })
    .await;
    scene.wait_for_the_models_to_go().await;
    scene.assert_not_a_candidate().await;
    scene.assert_gone().await;
    assert!(
        audit(&scene.client).await.iter().any(|it| it.action == "Expire" && it.subjects == scene.ids[2..3])
    );
}

#[tokio::test]
async fn a_collection_is_erased_when_it_expires_even_while_the_daemon_is_down() {
    let mut scene = Scene::new(classic(8)).await;
    let collection = expiring(async |time| {
        let request = UpdateCollectionRequest { expire_time: Some(time), ..Default::default() };
        scene.client.gallery().update_collection(request).await
    });
    let end = collection.await.into_inner().collection.unwrap().expire_time.unwrap();
    let setup = scene.daemon.kill();
    eventually("the time comes", async || std::time::SystemTime::try_from(end).unwrap().elapsed().ok()).await;
    scene.daemon = setup.start().await;
    scene.client = scene.daemon.client().await;
    assert_eq!(names(&scene.client).await, [""; 0]);
    assert!(!scene.assert_gone().await.holds(drawn_name(0)));
}

#[tokio::test]
async fn a_deleted_collection_leaves_nobody() {
    let mut scene = Scene::new(classic(8)).await;
    let request = DeleteCollectionRequest { collection: "default".into() };
    scene.client.gallery().delete_collection(request).await.unwrap();
    let recovered = scene.assert_gone().await;
    assert!(!recovered.holds(drawn_name(0)) && !recovered.holds("another door"));
}

#[tokio::test]
async fn a_probe_is_never_stored() {
    let (daemon, client, _) = populate(Setup::new(), OTHERS).await;
    identify(&client, "", small(LEAVER, 0)).await;
    let template = project(&client, "", small(LEAVER, 0)).await.template;
    visit(&client, "", CAMERA, small(LEAVER, 0)).await;
    let blobs = files(&daemon.setup.data.join("blobs")).len();
    let recovered = Reader::default().read(&daemon.stop().await.data, &[]);
    assert_eq!(blobs, 3 * OTHERS.count() + 1);
    assert!(recovered.holds(CAMERA), "the sighting is kept");
    assert!(!recovered.holds(chip(LEAVER, 0).pixels()) && !recovered.holds(small(LEAVER, 0)));
    assert!(!recovered.holds(template.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>()));
}

#[tokio::test]
async fn an_export_holds_all_that_is_kept_on_one_person_and_nothing_of_anybody_else() {
    let Scene { client, daemon: _daemon, .. } = Scene::new(classic(8)).await;
    let items = export(&client, &drawn_name(LEAVER)).await;
    let [Item::Person(person), faces @ .., Item::Sighting(sighting)] = &items[..] else {
        panic!("{items:?}")
    };
    assert_eq!((&person.name, &*person.labels["badge"]), (&drawn_name(LEAVER), BADGE));
    assert_eq!((&sighting.person, &*sighting.camera), (&person.name, CAMERA));
    let mut chips: Vec<_> =
        faces.iter().map(|item| if let Item::Face(face) = item { &face.chip[..] } else { &[] }).collect();
    let mut enrolled: Vec<_> = (0..3).map(|shot| small(LEAVER, shot)).collect();
    chips.sort();
    enrolled.sort();
    assert!(chips == enrolled);
}
