//! Enrols a person, then identifies a picture.
//!
//!     EIGENFACED_TOKEN=… cargo run --release --example client -- PROBE NAME PICTURE...

use std::{env, error::Error, fs, io};

use eigenfaced::{
    client::{Client, Options},
    config::DEFAULT_ADDRESS,
    proto::{Decision, EnrollImage, EnrollRequest, IdentifyRequest, Outcome},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [probe, person, pictures @ ..] = &arguments[..] else {
        return Err("usage: client PROBE NAME PICTURE...".into());
    };
    let client = Client::connect(&Options {
        address: env::var("EIGENFACED_ADDR").unwrap_or(DEFAULT_ADDRESS.into()),
        token: Some(env::var("EIGENFACED_TOKEN")?),
        ..Options::default()
    })
    .await?;

    let image = |path| Ok(EnrollImage { image: fs::read(path)?.into(), ..Default::default() });
    let images = pictures.iter().map(image).collect::<io::Result<_>>()?;
    let request = EnrollRequest { person: person.clone(), images, ..Default::default() };
    for (path, result) in pictures.iter().zip(client.gallery().enroll(request).await?.into_inner().results) {
        match result.outcome() {
            Outcome::Refused => println!("{path}: refused: {}", result.error),
            _ => println!("{path}: enrolled as face {}", result.face),
        }
    }

    let request = IdentifyRequest { image: fs::read(probe)?.into(), ..Default::default() };
    for face in client.recognition().identify(request).await?.into_inner().faces {
        match face.decision() {
            Decision::Match => {
                println!("{probe}: {} at distance {:.3}", face.person, face.candidates[0].distance)
            }
            _ => println!("{probe}: nobody known"),
        }
    }
    Ok(())
}
