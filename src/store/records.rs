//! What is stored about collections, people, faces, models and tokens. Records are sealed as JSON.

use std::{collections::BTreeMap, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::Id;
use crate::{model::Training, vision::Layout};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Collection(CollectionRecord),
    Person(PersonRecord),
    Face(FaceRecord),
    Model(ModelRecord),
    Token(TokenRecord),
}

impl Record {
    pub fn blob_parts(&self) -> u32 {
        match self {
            Self::Face(_) => 1,
            Self::Model(model) => model.parts,
            Self::Collection(_) | Self::Person(_) | Self::Token(_) => 0,
        }
    }
}

/// Every commit that changes anything in a collection also writes this record.
#[derive(Clone, Serialize, Deserialize)]
pub struct CollectionRecord {
    pub name: String,
    pub layout: Layout,
    pub created: SystemTime,
    pub expires: Option<SystemTime>,
    /// Whether a picture larger than a crop has been enrolled.
    pub scenes: bool,
    /// The last settings, for the next training.
    pub training: Training,
    pub model: Option<Id>,
    pub pinned: bool,
    /// Ticks once for each face that is added, moved or deleted.
    pub clock: u64,
    /// The clock just after the latest deletion.
    pub last_deletion: u64,
    /// The training that may publish. A later one replaces it, which rejects the earlier one's result.
    pub trainer: Option<Id>,
    /// A bulk enrolment has asked for no retraining until then.
    pub busy_until: Option<SystemTime>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PersonRecord {
    pub collection: Id,
    pub name: String,
    pub labels: Labels,
    pub created: SystemTime,
    pub expires: Option<SystemTime>,
}

/// Its blob is the chip's pixels.
#[derive(Clone, Serialize, Deserialize)]
pub struct FaceRecord {
    pub collection: Id,
    pub person: Id,
    pub digest: Digest,
    /// The collection's clock just before the face was added.
    pub tick: u64,
    pub created: SystemTime,
}

/// Its blob is the [`Model`](crate::model::Model).
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelRecord {
    pub collection: Id,
    pub created: SystemTime,
    pub training: Training,
    /// The collection's clock when the faces were read: the model saw those with an earlier tick.
    pub clock: u64,
    /// It may hold a deleted face, and serves only until it can be replaced.
    pub doomed: bool,
    pub components: usize,
    pub people: usize,
    pub faces: usize,
    pub fitted_faces: usize,
    pub parts: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TokenRecord {
    pub name: String,
    pub digest: Digest,
    pub kind: TokenKind,
    pub scope: Scope,
    /// Names; none means all.
    pub collections: Vec<String>,
    pub created: SystemTime,
    pub expires: Option<SystemTime>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    Named,
    /// Good only for being traded for a session.
    SignIn {
        parent: Id,
    },
    /// A browser's token, which ends with its parent.
    Session {
        parent: Id,
    },
}

/// Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Identify,
    Enroll,
    Admin,
}

/// SHA-256. It is stored only inside a sealed record, so it is erased with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
        Self(digest.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }
}
