//! `people`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::erasure::Confirmation;
use super::files::{PrivateFile, safe_name};
use super::output::Output;
use super::session::{PAGE_SIZE, Session, all_pages, retry};
use super::values::{self, Expiry, count, local_time, show_labels};
use super::{faces, json};
use crate::proto::export_person_response::Item;
use crate::proto::{self, Person, update_person_request};

#[derive(clap::Subcommand)]
pub enum People {
    /// List the people, by name
    List {
        /// Only those with this text in their name or a label
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
    },
    /// Show a person's labels and faces, with any likely mislabels
    Show { name: String },
    /// Give a person another name
    Rename {
        name: String,
        new_name: String,
        /// If the new name is taken, move the faces to that person
        #[arg(long)]
        merge: bool,
    },
    /// Change a person's labels or expiry
    Update {
        name: String,
        /// Set a label, or remove it with an empty value; may be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = values::parse_label)]
        label: Vec<(String, String)>,
        #[command(flatten)]
        expiry: Expiry,
    },
    /// Erase people, with their faces, their sightings and the models that saw them
    Delete {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Write all that is held on a person to a ZIP file
    Export {
        name: String,
        /// [default: NAME.zip]
        #[arg(short, long, value_name = "FILE.zip")]
        out: Option<PathBuf>,
    },
}

impl People {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (out, mut gallery, collection) = (&session.out, session.client.gallery(), session.collection());
        match self {
            Self::List { search } => list(search.unwrap_or_default(), session).await,
            Self::Show { name } => show(name, session).await,
            Self::Rename { name, new_name, merge } => {
                let request =
                    proto::RenamePersonRequest { collection, person: name.clone(), new_name, merge };
                let person = gallery.rename_person(request).await?.into_inner().person.unwrap_or_default();
                let faces = count(person.faces, "face");
                out.result(
                    json::person(&person),
                    format_args!("{name} is now {}, with {faces}.", person.name),
                )
            }
            Self::Update { name, label, expiry: Expiry { expires, never_expire } } => {
                use update_person_request::Expiry::{ExpireTime, NeverExpire};
                let expiry = expires.map(ExpireTime).or(never_expire.then_some(NeverExpire(true)));
                ensure!(expiry.is_some() || !label.is_empty(), "give --label, --expires or --never-expire");
                let labels = label.into_iter().collect();
                let request = proto::UpdatePersonRequest { collection, person: name, labels, expiry };
                let response = retry(async || gallery.update_person(request.clone()).await).await?;
                let person = response.person.unwrap_or_default();
                out.record(|| json::person(&person))?;
                print_fields(&person, out)
            }
            Self::Delete { names, confirmation } => {
                let delete = async |name: &str| {
                    let request = proto::DeletePersonRequest {
                        collection: collection.clone(),
                        person: name.into(),
                        wait: true,
                    };
                    let response = gallery.clone().delete_person(request).await?.into_inner();
                    Ok((format!("{name}, with {}", count(response.faces, "face")), response.notes))
                };
                confirmation.erase("name", &names, delete, out).await
            }
            Self::Export { name, out } => export(name, out, session).await,
        }
    }
}

async fn list(search: String, session: &Session) -> Result<()> {
    let people = all_pages(async |page_token| {
        let (collection, search) = (session.collection(), search.clone());
        let request = proto::ListPeopleRequest { collection, page_size: PAGE_SIZE, page_token, search };
        Ok(session
            .client
            .gallery()
            .list_people(request)
            .await?
            .map(|page| (page.people, page.next_page_token)))
    })
    .await?;
    let none = if search.is_empty() {
        "Nobody is enrolled; see `eigenfaced enroll --help`."
    } else {
        "Nobody was found."
    };
    session.out.list(&people, none, json::person, &["NAME", "FACES", "EXPIRES", "LABELS"], |person| {
        let Person { name, faces, expire_time, labels, .. } = person;
        vec![name.clone(), faces.to_string(), local_time(expire_time), show_labels(labels)]
    })
}

async fn show(name: String, session: &Session) -> Result<()> {
    let request = proto::GetPersonRequest { collection: session.collection(), person: name };
    let response = retry(async || session.client.gallery().get_person(request.clone()).await).await?;
    let person = response.person.unwrap_or_default();
    let faces = faces::list(&person.name, false, session).await?;
    session.out.record(|| {
        let mut record = json::person(&person);
        record["face_list"] = faces.iter().map(json::face).collect();
        record
    })?;
    print_fields(&person, &session.out)?;
    session.out.say("")?;
    session.out.table(&faces::HEADER, faces.iter().map(faces::row))
}

fn print_fields(person: &Person, out: &Output) -> Result<()> {
    out.fields([
        ("Person", person.name.clone()),
        ("Id", person.id.clone()),
        ("Faces", person.faces.to_string()),
        ("Labels", show_labels(&person.labels)),
        ("Enrolled", local_time(&person.create_time)),
        ("Expires", local_time(&person.expire_time)),
    ])
}

/// A ZIP file of `person.json` and one PNG for each face.
async fn export(name: String, path: Option<PathBuf>, session: &Session) -> Result<()> {
    let path = match path {
        Some(path) => path,
        None => {
            // Different names can give the same file name.
            let path = PathBuf::from(safe_name(&name) + ".zip");
            ensure!(!path.exists(), "{} exists; name the file with --out", path.display());
            path
        }
    };
    let request = proto::ExportPersonRequest { collection: session.collection(), person: name };
    let mut items = retry(async || session.client.gallery().export_person(request.clone()).await).await?;
    let file = PrivateFile::create(&path)?;
    let mut zip = ZipWriter::new(&file.file);
    let options = SimpleFileOptions::default().unix_permissions(0o600);
    let (mut person, mut faces, mut sightings) = (Value::Null, Vec::new(), Vec::new());
    while let Some(response) = items.message().await? {
        match response.item {
            Some(Item::Person(held)) => person = json::person(&held),
            Some(Item::Sighting(sighting)) => sightings.push(json::sighting(&sighting)),
            Some(Item::Face(proto::ExportedFace { face, chip, template, model })) => {
                let face = face.unwrap_or_default();
                let picture = (!chip.is_empty()).then(|| format!("faces/{}.png", safe_name(&face.id)));
                if let Some(picture) = &picture {
                    zip.start_file(picture, options)?;
                    zip.write_all(&chip)?;
                } else {
                    session.out.notes([format!("the chip of face {} is damaged, and is left out", face.id)]);
                }
                let (created, template) = (json::time(&face.create_time), json::numbers(&template));
                faces.push(json!({ "id": face.id, "created": created, "chip": picture, "model": model, "template": template }));
            }
            None => {}
        }
    }
    let record =
        json!({ "file": path.to_string_lossy(), "faces": faces.len(), "sightings": sightings.len() });
    let line = format!(
        "Wrote {}, with {} and {}.",
        path.display(),
        count(faces.len(), "face"),
        count(sightings.len(), "sighting")
    );
    zip.start_file("person.json", options)?;
    zip.write_all(&serde_json::to_vec_pretty(
        &json!({ "person": person, "faces": faces, "sightings": sightings }),
    )?)?;
    zip.finish()?;
    file.publish_durably()?;
    session.out.result(record, line)
}
