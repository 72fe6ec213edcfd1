//! `faces`.

use std::path::PathBuf;

use anyhow::Result;

use super::erasure::Confirmation;
use super::session::{PAGE_SIZE, Session, all_pages, retry};
use super::values::local_time;
use super::{files, json};
use crate::proto::{self, Face};

pub const HEADER: [&str; 4] = ["FACE", "PERSON", "ENROLLED", ""];

#[derive(clap::Subcommand)]
pub enum Faces {
    /// List everybody's faces, or one person's
    List {
        person: Option<String>,
        /// Only faces that are nearer to another person than to their own
        #[arg(long, alias = "mislabeled")]
        mislabelled: bool,
    },
    /// Show a face, and write its chip
    Show {
        id: String,
        /// Write the chip here
        #[arg(short, long, value_name = "FILE.png")]
        out: Option<PathBuf>,
    },
    /// Give a face to another person, who is created if need be
    Move { id: String, person: String },
    /// Erase faces, and the models that saw them
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Faces {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (out, mut gallery, collection) = (&session.out, session.client.gallery(), session.collection());
        match self {
            Self::List { person, mislabelled } => {
                let faces = list(&person.unwrap_or_default(), mislabelled, session).await?;
                out.list(&faces, "There are no such faces.", json::face, &HEADER, row)
            }
            Self::Show { id, out: path } => {
                let request = proto::GetFaceRequest { collection, face: id };
                let response = retry(async || gallery.get_face(request.clone()).await).await?;
                path.iter().try_for_each(|path| files::write_private(path, &response.chip))?;
                let face = response.face.unwrap_or_default();
                out.record(|| json::face(&face))?;
                out.fields([
                    ("Face", face.id),
                    ("Person", face.person),
                    ("Enrolled", local_time(&face.create_time)),
                    ("Looks more like", face.resembles),
                    ("Chip", path.map(|path| path.display().to_string()).unwrap_or_default()),
                ])
            }
            Self::Move { id, person } => {
                let request = proto::MoveFaceRequest { collection, face: id, person };
                let face = gallery.move_face(request).await?.into_inner().face.unwrap_or_default();
                out.result(
                    json::face(&face),
                    format_args!("The face {} now belongs to {}.", face.id, face.person),
                )
            }
            Self::Delete { ids, confirmation } => {
                let delete = async |id: &str| {
                    let request = proto::DeleteFaceRequest {
                        collection: collection.clone(),
                        face: id.into(),
                        wait: true,
                    };
                    Ok((
                        format!("the face {id}"),
                        gallery.clone().delete_face(request).await?.into_inner().notes,
                    ))
                };
                confirmation.erase("id", &ids, delete, out).await
            }
        }
    }
}

/// An empty `person` means everybody.
pub async fn list(person: &str, mislabelled: bool, session: &Session) -> Result<Vec<Face>> {
    all_pages(async |page_token| {
        let (collection, person) = (session.collection(), person.to_owned());
        let request =
            proto::ListFacesRequest { collection, person, mislabelled, page_size: PAGE_SIZE, page_token };
        Ok(session.client.gallery().list_faces(request).await?.map(|page| (page.faces, page.next_page_token)))
    })
    .await
}

pub fn row(face: &Face) -> Vec<String> {
    let doubt = match face.resembles.as_str() {
        "" => String::new(),
        other => format!("mislabelled? It looks more like {other}"),
    };
    vec![face.id.clone(), face.person.clone(), local_time(&face.create_time), doubt]
}
