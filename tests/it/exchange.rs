//! Model files through the daemon, checked against OpenCV's own answers and against NumPy.

use std::{fs, path::Path, process::Command};

use bytes::Bytes;
use eigenfaced::{client::Client, proto::*};
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::support::*;

const FORMATS: [(ExportFormat, &str); 2] =
    [(ExportFormat::OpencvYaml, "yml"), (ExportFormat::OpencvXml, "xml")];

async fn import(client: &Client, collection: &str, size: [u32; 2], file: Bytes) -> Result<Model, Status> {
    let first = ImportModelRequest {
        collection: collection.into(),
        width: size[0],
        height: size[1],
        data: Bytes::new(),
    };
    let pieces = file
        .chunks(50_000)
        .map(|piece| ImportModelRequest { data: file.slice_ref(piece), ..Default::default() });
    let messages: Vec<_> = [first].into_iter().chain(pieces).collect();
    Ok(client.models().import_model(tokio_stream::iter(messages)).await?.into_inner().model.unwrap())
}

async fn export(client: &Client, format: ExportFormat) -> Bytes {
    let request = ExportModelRequest { format: format.into(), ..Default::default() };
    let mut pieces = client.models().export_model(request).await.unwrap().into_inner();
    let mut file = Vec::new();
    while let Some(piece) = pieces.message().await.unwrap() {
        file.extend(piece.data);
    }
    file.into()
}

/// Runs `script` in `folder` with `given` as a variable, and reads the JSON that it prints.
fn python(folder: &Path, script: &str, given: Value) -> Value {
    let interpreter =
        std::env::var_os("EIGENFACED_TEST_PYTHON").expect("EIGENFACED_TEST_PYTHON names a Python");
    fs::write(folder.join("given.json"), given.to_string()).unwrap();
    let script =
        format!("import cv2, json, numpy as np\ngiven = json.load(open('given.json', 'rb'))\n{script}");
    let output = Command::new(interpreter).args(["-c", &script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// For each probe: the nearest person's name and distance, and whether that is a match.
const PREDICT: &str = "
model = cv2.face.EigenFaceRecognizer_create()
model.read(given['model'])
probes = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in given['probes']]
matched = [model.predict(probe)[0] != -1 for probe in probes]
model.setThreshold(1e300)
nearest = [model.predict(probe) for probe in probes]
print(json.dumps([[model.getLabelInfo(label), d, m] for (label, d), m in zip(nearest, matched)]))";

/// Checks that OpenCV, given `model`, answers as the daemon's default collection does. Gives the matches' count.
async fn assert_opencv_agrees(daemon: &Daemon, model: &str, probes: &[&Path]) -> usize {
    let answers = python(daemon.setup.scratch(), PREDICT, json!({ "model": model, "probes": probes }));
    let answers: Vec<(String, f64, bool)> = serde_json::from_value(answers).unwrap();
    assert_eq!(answers.len(), probes.len());
    let client = daemon.client().await;
    for (probe, (person, distance, matched)) in probes.iter().zip(&answers) {
        let face = identify(&client, "", read(probe)).await;
        assert_eq!(
            (&face.candidates[0].person, face.decision() == Decision::Match),
            (person, *matched),
            "{probe:?}"
        );
        assert_near(face.candidates[0].distance, *distance);
    }
    answers.iter().filter(|answer| answer.2).count()
}

#[track_caller]
fn assert_near(found: f32, expected: f64) {
    assert!((f64::from(found) / expected - 1.0).abs() < 1e-3, "{found} is not within 0.1% of {expected}");
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn opencvs_files_give_opencvs_answers() {
    let (daemon, folder) = (Daemon::start().await, test_data().join("expected/opencv"));
    let client = daemon.client().await;
    let answers: Value = serde_json::from_slice(&read(folder.join("answers.json"))).unwrap();
    for file in ["model-23x28.yml", "model-23x28.xml"] {
        let model = import(&client, file, [23, 28], read(folder.join(file))).await.unwrap();
        assert_eq!((model.components, model.threshold, model.pinned), (8, 1_500.0, true));
        for (probe, answer) in answers.as_object().unwrap() {
            let face = identify(&client, file, read(folder.join(probe))).await;
            let name = if answer["label"] == 2 { "Zoë 李".into() } else { answer["label"].to_string() };
            assert_eq!(face.person, name, "{file}: {probe}");
            assert_near(face.candidates[0].distance, answer["distance"].as_f64().unwrap());
        }
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA and EIGENFACED_TEST_PYTHON"]
async fn opencv_predicts_as_we_do_from_an_exported_model() {
    let (daemon, set) = (Daemon::start().await, face_set("orl"));
    let client = daemon.client().await;
    let odd = ["Zoë 李", "\"quoted\"", "'it's'", "a\\b", "<b>&amp;]]>", "007", "x: #y, [z]", "true", "-"];
    let (mut gallery, mut probes) = (Vec::new(), Vec::new());
    for (index, (person, files)) in set.iter().enumerate() {
        let (enrolled, rest) = files.split_at(if index < 30 { 5 } else { 0 });
        let name = odd.get(index).copied().unwrap_or(person);
        gallery.extend(enrolled.iter().map(|file| (name.to_owned(), read(file))));
        probes.extend(rest.iter().map(|file| file.as_path()));
    }
    enrol(&client, "", gallery).await;
    train(&client, "", classic(80)).await;
    for (format, extension) in FORMATS {
        let model = format!("model.{extension}");
        fs::write(daemon.setup.scratch().join(&model), export(&client, format).await).unwrap();
        let matches = assert_opencv_agrees(&daemon, &model, &probes).await;
        assert!(0 < matches && matches < probes.len(), "both decisions are compared: {matches}");
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA and EIGENFACED_TEST_PYTHON"]
async fn a_model_that_opencv_trains_now_is_imported() {
    let script = "
model = cv2.face.EigenFaceRecognizer_create(30, 2500)
labels = [label for label, files in enumerate(given) for _ in files]
model.train([cv2.imread(file, cv2.IMREAD_GRAYSCALE) for files in given for file in files], np.array(labels))
for label in labels:
    model.setLabelInfo(label, f'O\\'Neill \"{label}\" <&> \\\\ 李')
model.write('model.yml')
model.write('model.xml')
print('null')";
    let set = face_set("orl");
    let known: Vec<_> = set[..10].iter().map(|(_, files)| &files[..5]).collect();
    let probes: Vec<_> = set.iter().map(|(_, files)| files[7].as_path()).collect();
    for (_, extension) in FORMATS {
        let (daemon, model) = (Daemon::start().await, format!("model.{extension}"));
        python(daemon.setup.scratch(), script, json!(known));
        import(&daemon.client().await, "", [92, 112], read(daemon.setup.scratch().join(&model)))
            .await
            .unwrap();
        assert!(assert_opencv_agrees(&daemon, &model, &probes).await > 0);
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA and EIGENFACED_TEST_PYTHON"]
async fn a_file_without_a_threshold_gets_one_that_keeps_strangers_out() {
    let script = "
model = cv2.face.EigenFaceRecognizer_create(given['components'])
files = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for files in given['people'] for file in files]
model.train(files, np.arange(len(files)) // 5)
model.write('model.yml')
print('null')";
    let (daemon, set) = (Daemon::start().await, face_set("orl"));
    let (client, folder) = (daemon.client().await, daemon.setup.scratch());
    for (people, components) in [(6, 10), (10, 20)] {
        let (mut matched, mut probes) = (0, 0);
        for first in (0..30).step_by(10) {
            let (known, collection) = (first..first + people, format!("{people}-{first}"));
            let files: Vec<_> = set[known.clone()].iter().map(|(_, files)| &files[..5]).collect();
            python(folder, script, json!({ "components": components, "people": files }));
            import(&client, &collection, [92, 112], read(folder.join("model.yml"))).await.unwrap();
            for file in set[..first].iter().chain(&set[known.end..]).flat_map(|(_, files)| files) {
                let decision = identify(&client, &collection, read(file)).await.decision();
                assert_ne!(decision, Decision::NotAFace);
                (matched, probes) = (matched + usize::from(decision == Decision::Match), probes + 1);
            }
        }
        assert!(50 * matched <= probes, "{people} people: {matched} of {probes} strangers were matched");
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_PYTHON"]
async fn numpy_gets_our_weights_from_an_archive() {
    let script = "
model = np.load('model.npz')
image = cv2.imread('probe.png', cv2.IMREAD_GRAYSCALE)
assert model['shape'].tolist() == [*image.shape, 1]
assert model['variances'].shape == (6,) and model['variances'].sum() < model['total_variance']
weights = model['basis'] @ (image.ravel() / model.get('deviations', 1) - model['mean'])
print(np.abs(weights - given).max() / np.abs(weights).max())";
    let daemon = Daemon::start().await;
    let (client, folder, image) = (daemon.client().await, daemon.setup.scratch(), drawn(9, 0));
    enrol(&client, "", drawn_gallery(0..5, 0..4)).await;
    fs::write(folder.join("probe.png"), &image).unwrap();
    for standardize in [Standardize::None, Standardize::Pixel] {
        train(&client, "", Settings { standardize: standardize.into(), ..classic(6) }).await;
        fs::write(folder.join("model.npz"), export(&client, ExportFormat::Npz).await).unwrap();
        let request = ProjectRequest { image: image.clone(), ..Default::default() };
        let weights = client.recognition().project(request).await.unwrap().into_inner().weights;
        assert!(python(folder, script, json!(weights)).as_f64().unwrap() < 1e-4, "{standardize:?}");
    }
}

#[tokio::test]
async fn an_exported_model_imports_with_the_same_answers_and_can_be_retrained() {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    enrol(&client, "", drawn_gallery(0..8, 0..4)).await;
    train(&client, "", classic(20)).await;
    let before = identify(&client, "", drawn(2, 5)).await;
    for (format, collection) in FORMATS {
        import(&client, collection, [92, 112], export(&client, format).await).await.unwrap();
        let after = identify(&client, collection, drawn(2, 5)).await;
        assert_eq!(
            (&after.candidates[0].person, after.threshold),
            (&before.candidates[0].person, before.threshold)
        );
        assert_near(after.candidates[0].distance, before.candidates[0].distance.into());

        assert!(!train(&client, collection, classic(10)).await.pinned);
        assert_eq!(identify(&client, collection, drawn(2, 0)).await.candidates[0].person, drawn_name(2));
    }
}

#[tokio::test]
async fn a_damaged_file_or_a_wrong_size_changes_nothing() {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    enrol(&client, "", drawn_gallery(0..3, 0..2)).await;
    for (format, _) in FORMATS {
        let file = export(&client, format).await;
        for (size, file, words) in [
            ([92, 112], file.slice(..file.len() / 2), "cut off"),
            ([92, 112], drawn(0, 0), "not an OpenCV"),
            ([64, 64], file.clone(), "10304 pixels"),
        ] {
            let status = import(&client, "new", size, file).await.unwrap_err();
            assert!(status.code() == Code::InvalidArgument && status.message().contains(words), "{status}");
        }
        assert!(
            import(&client, "", [92, 112], file).await.unwrap_err().message().contains("has faces already")
        );
    }
    let collections = client.gallery().list_collections(ListCollectionsRequest::default()).await.unwrap();
    let sizes: Vec<_> =
        collections.into_inner().collections.into_iter().map(|it| (it.name, it.faces)).collect();
    assert_eq!(sizes, [("default".into(), 6)]);
}
