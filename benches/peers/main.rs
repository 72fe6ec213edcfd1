//! Our side of the benchmark that `benches/peers/run` drives. `harness.py` describes the exchange.

mod limits;

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use anyhow::Result;
use eigenfaced::eigen::{self, Components, Settings};
use eigenfaced::search::Index;

// As in `inputs.py` and `search_rows.py`.
const WIDTH: usize = 128;
const QUERIES: usize = 64;
const TOP: usize = 10;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fit", file, pixels, count] => fit(file, pixels.parse()?, count.parse()?),
        ["search", file, batch] => search(file, batch.parse()?),
        ["limits", file] => limits::report(file),
        _ => {
            eprintln!("This program is started by benches/peers/run.");
            Ok(())
        }
    }
}

/// Times `work` once for each line of input.
fn serve<T>(work: impl Fn() -> Result<T>, answer: impl Fn(T) -> Vec<f64>) -> Result<()> {
    println!();
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        let result = work()?;
        let seconds = start.elapsed().as_secs_f64();
        println!("{}", serde_json::json!({ "seconds": seconds, "answer": answer(result) }));
    }
    Ok(())
}

fn fit(file: &str, pixels: usize, count: usize) -> Result<()> {
    let bytes = std::fs::read(file)?;
    let images: Vec<&[u8]> = bytes.chunks(pixels).collect();
    let settings = Settings { components: Components::Count(count), ..Settings::default() };
    serve(
        || Ok(rayon::scope(|_| eigen::fit(&images, &settings, &|| false))?),
        |model| {
            let length = model.project(images[0]).weights[..10]
                .iter()
                .map(|weight| weight * weight)
                .sum::<f32>()
                .sqrt();
            model.variances()[..count].iter().copied().chain([length.into()]).collect()
        },
    )
}

fn search(file: &str, batch: usize) -> Result<()> {
    let (queries, index) = read_templates(file)?;
    let queries: Vec<&[f32]> = queries.chunks(WIDTH).collect();
    serve(
        || match batch {
            1 => Ok(queries.iter().map(|query| index.nearest(query, TOP)).collect()),
            _ => Ok(index.nearest_all(&queries, TOP)),
        },
        |hits| hits.iter().flatten().map(|hit| hit.distance.into()).collect(),
    )
}

/// The queries, and an index in which each face is a person.
fn read_templates(path: &str) -> Result<(Vec<f32>, Index)> {
    let mut file = std::io::BufReader::new(File::open(path)?);
    let mut queries = vec![0.0; QUERIES * WIDTH];
    file.read_exact(bytemuck::cast_slice_mut(&mut queries))?;
    let (mut index, mut template) = (Index::new(WIDTH), [0.0; WIDTH]);
    while file.read_exact(bytemuck::cast_slice_mut(&mut template)).is_ok() {
        let face = fastrand::u128(..);
        index.insert(face, face, &template);
    }
    Ok((queries, index))
}
