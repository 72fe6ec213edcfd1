//! `collections`.

use anyhow::{Result, ensure};
use prost_types::Timestamp;
use serde_json::json;
use tonic::Code;

use super::erasure::Confirmation;
use super::json;
use super::output::Output;
use super::session::{PAGE_SIZE, Session, all_pages, retry};
use super::values::{self, Expiry, Word, local_time, show_layout};
use crate::proto::{self, Collection, Color, Framing};
use crate::vision::Size;

#[derive(clap::Subcommand)]
pub enum Collections {
    /// List the collections
    List,
    /// Show one collection
    Show {
        /// [default: the one given by --collection]
        name: Option<String>,
    },
    /// Create a collection; its size, colour and framing cannot change later
    Create {
        name: String,
        /// The size of its chips [default: 80x90 under detect, 92x112 under whole]
        #[arg(long, value_name = "WxH")]
        size: Option<Size>,
        /// [default: grey]
        #[arg(long, value_parser = Color::parser())]
        color: Option<i32>,
        /// Take each picture as the face, or find and align faces [default: detect]
        #[arg(long, value_parser = Framing::parser())]
        framing: Option<i32>,
        /// Erase it after a duration (30d) or at a time (2030-01-31)
        #[arg(long, value_name = "WHEN", value_parser = values::parse_future)]
        expires: Option<Timestamp>,
    },
    /// Set or remove a collection's expiry
    Update {
        name: String,
        #[command(flatten)]
        expiry: Expiry,
    },
    /// Erase a collection and all that it holds
    Delete {
        name: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Collections {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (out, mut gallery) = (&session.out, session.client.gallery());
        match self {
            Self::List => list(session).await,
            Self::Show { name } => {
                let request =
                    proto::GetCollectionRequest { collection: name.unwrap_or(session.collection()) };
                print(retry(async || gallery.get_collection(request.clone()).await).await?.collection, out)
            }
            Self::Create { name, size, color, framing, expires } => {
                let (width, height) = size.map_or((0, 0), |size| (size.width, size.height));
                let (framing, color) = (framing.unwrap_or_default(), color.unwrap_or_default());
                let layout = Some(proto::Layout { framing, width, height, color });
                let request =
                    proto::CreateCollectionRequest { collection: name, layout, expire_time: expires };
                print(gallery.create_collection(request).await?.into_inner().collection, out)
            }
            Self::Update { name, expiry } => {
                ensure!(
                    expiry.expires.is_some() || expiry.never_expire,
                    "give --expires WHEN or --never-expire"
                );
                let request =
                    proto::UpdateCollectionRequest { collection: name, expire_time: expiry.expires };
                print(retry(async || gallery.update_collection(request.clone()).await).await?.collection, out)
            }
            Self::Delete { name, confirmation } => {
                confirmation.ask(format_args!("Erase the collection {name}, with everybody in it?")).await?;
                gallery
                    .delete_collection(proto::DeleteCollectionRequest { collection: name.clone() })
                    .await?;
                out.result(
                    json!({ "name": name, "erased": true }),
                    format_args!("Erased the collection {name}."),
                )
            }
        }
    }
}

/// The session's collection, if it exists.
pub async fn find(session: &Session) -> Result<Option<Collection>> {
    let request = proto::GetCollectionRequest { collection: session.collection() };
    match retry(async || session.client.gallery().get_collection(request.clone()).await).await {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        response => Ok(response?.collection),
    }
}

async fn list(session: &Session) -> Result<()> {
    let collections = all_pages(async |page_token| {
        let request = proto::ListCollectionsRequest { page_size: PAGE_SIZE, page_token };
        let page = session.client.gallery().list_collections(request).await?;
        Ok(page.map(|page| (page.collections, page.next_page_token)))
    })
    .await?;
    let none = "There are no collections yet; the first `eigenfaced enroll` makes one.";
    let header = ["NAME", "PEOPLE", "FACES", "CHIPS", "EXPIRES"];
    session.out.list(&collections, none, json::collection, &header, |collection| {
        let Collection { name, people, faces, layout, expire_time, .. } = collection;
        vec![
            name.clone(),
            people.to_string(),
            faces.to_string(),
            show_layout(layout),
            local_time(expire_time),
        ]
    })
}

fn print(collection: Option<Collection>, out: &Output) -> Result<()> {
    let collection = collection.unwrap_or_default();
    out.record(|| json::collection(&collection))?;
    out.fields([
        ("Collection", collection.name),
        ("Chips", show_layout(&collection.layout)),
        ("People", collection.people.to_string()),
        ("Faces", collection.faces.to_string()),
        ("Model", collection.model),
        ("Created", local_time(&collection.create_time)),
        ("Expires", local_time(&collection.expire_time)),
    ])
}
