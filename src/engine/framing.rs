//! From a request's picture to its faces, within the limits on cores and memory.

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::{Engine, Error, Result, workers};
use crate::{
    limits,
    store::CollectionRecord,
    vision::{
        self, Bounds, Color, Detector, Face, Framing, Layout, MAX_CROP_SIDE, Pick, PickError, Picture, Size,
    },
};

/// How far a picture's proportions may stray from the chip's and still be those of a crop.
const CROP_STRETCH: f32 = 1.18;

#[derive(Clone)]
pub enum Input {
    Encoded(Bytes),
    Raw { size: Size, color: Color, pixels: Bytes },
}

impl Input {
    fn memory(&self) -> Result<usize> {
        match self {
            Self::Encoded(bytes) => Ok(vision::inspect(bytes)?.memory),
            Self::Raw { pixels, .. } => Ok(2 * pixels.len() + (32 << 20)),
        }
    }

    fn decode(self) -> Result<Picture> {
        Ok(match self {
            Self::Encoded(bytes) => vision::decode(&bytes)?,
            Self::Raw { size, color, pixels } => vision::from_raw(size, color, pixels.into())?,
        })
    }
}

/// The detector, fetched on first use, so that `whole` collections never need it.
pub struct Detection(OnceCell<Arc<Detector>>);

impl Detection {
    /// A file that was named is loaded at once, so that a wrong one fails at start-up.
    pub async fn new(file: Option<PathBuf>) -> Result<Self> {
        let named =
            workers::blocking(move || Ok(file.map(|file| Detector::open(Some(&file))).transpose()?));
        Ok(Self(OnceCell::new_with(named.await?.map(Arc::new))))
    }

    async fn get(&self) -> Result<Arc<Detector>> {
        self.0.get_or_try_init(|| workers::blocking(|| Ok(Arc::new(Detector::open(None)?)))).await.cloned()
    }
}

/// A decoded picture, with its faces under `detect`.
pub struct Scene {
    picture: Picture,
    layout: Layout,
    faces: Option<Vec<Face>>,
}

pub struct Framed {
    pub chip: Picture,
    pub bounds: Option<Bounds>,
}

impl Engine {
    /// Decodes the picture and runs `work` on it, all as one job.
    pub(super) async fn with_picture<T: Send + 'static>(
        &self,
        input: Input,
        work: impl FnOnce(Picture) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.workers.run(input.memory()?, move || work(input.decode()?)).await
    }

    pub(super) async fn with_scene<T: Send + 'static>(
        &self,
        layout: Layout,
        input: Input,
        work: impl FnOnce(Scene) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let detector = match layout.framing {
            Framing::Whole => None,
            Framing::Detect => Some(self.detection.get().await?),
        };
        self.with_picture(input, move |picture| {
            let faces = detector.map(|detector| detector.detect(&picture)).transpose()?;
            work(Scene { picture, layout, faces })
        })
        .await
    }
}

impl Scene {
    pub fn size(&self) -> Size {
        self.picture.size()
    }

    /// Largest first. One chip is in memory at a time.
    pub fn all(&self) -> Result<impl Iterator<Item = Framed>> {
        let faces = self.faces.as_deref().unwrap_or_default();
        Error::check_limit("faces in one picture", faces.len(), limits::FACES_PER_PICTURE)?;
        Ok(self
            .faces
            .is_none()
            .then(|| self.whole())
            .into_iter()
            .chain(faces.iter().map(|face| self.align(face))))
    }

    pub fn largest(&self) -> Result<Framed> {
        match &self.faces {
            None => Ok(self.whole()),
            Some(faces) => Ok(self.align(faces.first().ok_or(PickError::NoFace)?)),
        }
    }

    pub fn pick(&self, pick: Pick) -> Result<Framed> {
        match (&self.faces, pick) {
            (None, Pick::At(_)) => Err(Error::Invalid("a box needs a collection with detect framing".into())),
            (None, _) => Ok(self.whole()),
            (Some(faces), _) => Ok(self.align(vision::pick(faces, self.size(), pick)?)),
        }
    }

    fn whole(&self) -> Framed {
        Framed { chip: self.layout.whole(&self.picture), bounds: None }
    }

    fn align(&self, face: &Face) -> Framed {
        Framed { chip: self.layout.align(&self.picture, face), bounds: Some(face.bounds) }
    }
}

/// How a picture compares with those of a `whole` collection of crops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It is like them, or the collection is of another kind.
    Alike,
    /// It may be a crop at a higher resolution, or a scene.
    Larger,
    /// It is larger and of other proportions.
    Scene,
}

impl Fit {
    pub fn of(picture: Size, collection: &CollectionRecord) -> Self {
        let chip = collection.layout.size;
        if collection.layout.framing == Framing::Detect || collection.scenes || is_crop(picture) {
            return Self::Alike;
        }
        let stretch =
            (picture.width as f32 / picture.height as f32) / (chip.width as f32 / chip.height as f32);
        if stretch.max(1.0 / stretch) > CROP_STRETCH { Self::Scene } else { Self::Larger }
    }
}

pub fn is_crop(size: Size) -> bool {
    size.width.max(size.height) <= MAX_CROP_SIDE
}

pub fn check_layout(layout: Layout) -> Result<()> {
    let (size, sides) = (layout.size, vision::MIN_SIDE..=limits::CHIP_SIDE);
    if sides.contains(&size.width) && sides.contains(&size.height) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the chip size is {size}, but each side must be {} to {}",
        sides.start(),
        sides.end()
    )))
}
