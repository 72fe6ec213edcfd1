use super::*;

const SYNTAXES: [Syntax; 2] = [Syntax::Yaml, Syntax::Xml];

fn model() -> OpenCvModel {
    let names = ["Zoë 李", "\"quoted\"", "it's", "a\\'b\\", "<&>]]>", "123", " x: #y ", "- [{*a}]"];
    OpenCvModel {
        mean: vec![10.5, 0.0, 255.0],
        basis: vec![0.6, 0.8, 1e-20, 0.0, 0.0, -1.0],
        eigenvalues: vec![1234.5678901234, 0.25],
        projections: vec![vec![1.0, -2.5], vec![3e7, 0.1]],
        labels: vec![i32::MAX, -7],
        names: (0..).zip(names.map(String::from)).collect(),
        threshold: Some(12.5),
    }
}

fn text(model: &OpenCvModel, syntax: Syntax) -> String {
    let mut file = Vec::new();
    write_opencv(model, syntax, &mut file).unwrap();
    String::from_utf8(file).unwrap()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    read_opencv(file.as_ref()).unwrap_err().to_string()
}

#[test]
fn a_written_model_reads_back_exactly() {
    for model in [model(), OpenCvModel { names: BTreeMap::new(), threshold: None, ..model() }] {
        for syntax in SYNTAXES {
            assert_eq!(read_opencv(text(&model, syntax).as_bytes()).unwrap(), model, "{syntax:?}");
        }
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    for syntax in SYNTAXES {
        let file = format!("\u{feff}{}", text(&model(), syntax).replace('\n', "\r\n"));
        assert_eq!(read_opencv(file.as_bytes()).unwrap(), model());
    }
}

#[test]
fn opencvs_own_escape_for_an_apostrophe_is_read() {
    let file = text(&model(), Syntax::Yaml).replace("it's", "it\\'s");
    assert_eq!(read_opencv(file.as_bytes()).unwrap(), model());
}

#[test]
fn a_threshold_that_matches_nobody_does_not_become_none() {
    let file = text(&OpenCvModel { threshold: Some(0.0), ..model() }, Syntax::Yaml);
    assert_eq!(read_opencv(file.as_bytes()).unwrap().threshold, Some(f32::MIN_POSITIVE));
}

#[test]
fn the_noise_component_is_dropped() {
    let noisy = OpenCvModel { eigenvalues: vec![19_099.9, -2.7e-13], ..model() };
    let read = read_opencv(text(&noisy, Syntax::Yaml).as_bytes()).unwrap();
    assert_eq!(read.eigenvalues, [19_099.9]);
    assert_eq!(read.basis, noisy.basis[..3]);
    assert_eq!(read.projections, [[1.0], [3e7]]);
}

#[test]
fn each_fault_is_named() {
    let good = text(&model(), Syntax::Yaml);
    for (from, to, fault) in [
        ("10.5", ".Nan", "`mean` holds NaN"),
        ("10.5", "1e300", "`mean` holds 1e300"),
        ("10.5", "ten", "found \"ten\""),
        ("10.5, ", "", "`mean` has the shape [1, 3] but 2 numbers"),
        ("rows: 3\n    cols: 2", "rows: 2\n    cols: 3", "`eigenvectors` has the shape [2, 3]"),
        ("rows: 3", "rows: 18446744073709551615", "but 6 numbers"),
        ("0.6,", "6.0,", "eigenvector 0 has the length"),
        ("0.25", "-0.25", "eigenvalues are negative"),
        ("-7", "0.5", "the label 0.5"),
        ("12.5", "-1", "the threshold is -1"),
        ("projections", "other", "`projections` is missing"),
        ("opencv_eigenfaces", "opencv_fisherfaces", "FisherFaceRecognizer"),
        ("opencv_eigenfaces", "opencv_lbphfaces", "LBPHFaceRecognizer"),
    ] {
        let message = refusal(good.replacen(from, to, 1));
        assert!(message.contains(fault), "{to}: {message}");
    }
    assert!(
        refusal(text(&OpenCvModel { labels: vec![1], ..model() }, Syntax::Xml)).contains("1 labels for 2")
    );
    assert!(refusal("").contains("empty"));
    assert!(refusal(b"\x1f\x8b\x08").contains("gunzip"));
    assert!(refusal("{\"opencv_eigenfaces\": {}}").contains("JSON"));
}

/// YAML has no end marker, so a file cut between two names is still a valid file.
#[test]
fn a_file_cut_before_its_names_is_refused() {
    for syntax in SYNTAXES {
        let file = text(&model(), syntax);
        for length in 0..=file.find("labelsInfo").unwrap() {
            assert!(read_opencv(&file.as_bytes()[..length]).is_err(), "{syntax:?} at {length}");
        }
    }
}

#[test]
fn nesting_aliases_and_endless_values_are_refused() {
    let xml = |content: String| format!("<opencv_eigenfaces>{content}</opencv_eigenfaces>");
    for (file, fault) in [
        (format!("opencv_eigenfaces:\n {}", "- ".repeat(100_000)), "levels"),
        (format!("opencv_eigenfaces: {}", "[".repeat(100_000)), "limit"),
        (format!("opencv_eigenfaces:\n - [{}", "0,".repeat(100_000)), "characters in one value"),
        ("opencv_eigenfaces:\n a: &a [1]\n b: [*a, *a]".into(), "alias"),
        (xml("<a>".repeat(50_000) + &"</a>".repeat(50_000)), "levels"),
        (xml("<".repeat(5_000_000)), "entries"),
        (format!("<!DOCTYPE a [<!ENTITY b 'c'>]>{}", xml("&b;".into())), "DTD"),
    ] {
        let message = refusal(file);
        assert!(message.contains(fault), "{fault}: {message}");
    }
}

#[test]
fn random_damage_gives_an_error_or_a_consistent_model() {
    let mut random = fastrand::Rng::with_seed(6);
    for syntax in SYNTAXES {
        let good = text(&model(), syntax).into_bytes();
        for _ in 0..3_000 {
            let mut file = good.clone();
            for _ in 0..random.usize(1..4) {
                file[random.usize(..good.len())] = good[random.usize(..good.len())];
            }
            let Ok(model) = read_opencv(&file) else { continue };
            assert_eq!(model.basis.len(), model.mean.len() * model.eigenvalues.len());
            assert_eq!(model.labels.len(), model.projections.len());
            assert!(model.projections.iter().all(|weights| weights.len() == model.eigenvalues.len()));
        }
    }
}
