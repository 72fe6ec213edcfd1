//! Request fields, checked and turned into the engine's types.

use std::time::SystemTime;

use prost_types::Timestamp;

use crate::{
    eigen::{Components, Standardize},
    engine::{Enrolment, Error, Input, NewFace, Result, Retrain, SettingsChange},
    matching::Kind,
    model::Strictness,
    proto::{self, identify_stream_request, settings},
    store::Id,
    vision::{Bounds, Color, Framing, Layout, Pick, Size},
};

/// The chip size of a `whole` collection that is given none: that of the classic research crops.
const WHOLE_SIZE: Size = Size::new(92, 112);
/// The last second of the year 9999.
const LATEST_TIME: i64 = 253_402_300_799;

/// An unknown number is an error, where prost's getters would take it for the default.
pub fn choice<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T> {
    T::try_from(number).map_err(|_| Error::Invalid(format!("{number} is not a value of {field}")))
}

/// What is not an id names nothing.
pub fn id(kind: &'static str, text: &str) -> Result<Id> {
    text.parse().map_err(|_| Error::not_found(kind, text))
}

pub fn time(time: Option<Timestamp>) -> Result<Option<SystemTime>> {
    let convert = |time: Timestamp| {
        let valid = (0..=LATEST_TIME).contains(&time.seconds) && (0..1_000_000_000).contains(&time.nanos);
        let time = SystemTime::try_from(time).ok().filter(|_| valid);
        time.ok_or_else(|| Error::Invalid("a time must lie in the years 1970 to 9999".into()))
    };
    time.map(convert).transpose()
}

/// A past time is far more often a slip than a wish to erase at once.
pub fn expiry(expires: Option<Timestamp>) -> Result<Option<SystemTime>> {
    match time(expires)? {
        Some(time) if time <= SystemTime::now() => Err(Error::Invalid("the expiry lies in the past".into())),
        time => Ok(time),
    }
}

pub fn threshold(threshold: Option<f32>) -> Result<Option<f32>> {
    threshold
        .map(|value| Strictness::Threshold(value).validate().map(|()| value).map_err(Error::Invalid))
        .transpose()
}

pub fn layout(layout: proto::Layout) -> Result<Layout> {
    let (framing, usual) = match choice("framing", layout.framing)? {
        proto::Framing::Whole => (Framing::Whole, WHOLE_SIZE),
        proto::Framing::Detect | proto::Framing::Unspecified => (Framing::Detect, Layout::DETECT.size),
    };
    let size =
        if (layout.width, layout.height) == (0, 0) { usual } else { Size::new(layout.width, layout.height) };
    Ok(Layout { framing, size, color: color(layout.color)? })
}

fn color(color: i32) -> Result<Color> {
    Ok(match choice("color", color)? {
        proto::Color::Rgb => Color::Rgb,
        proto::Color::Grey | proto::Color::Unspecified => Color::Grey,
    })
}

pub fn frame(frame: Option<identify_stream_request::Frame>) -> Result<Input> {
    match frame.ok_or_else(|| Error::Invalid("the frame has neither an image nor raw pixels".into()))? {
        identify_stream_request::Frame::Image(bytes) => Ok(Input::Encoded(bytes)),
        identify_stream_request::Frame::Raw(raw) => Ok(Input::Raw {
            size: Size::new(raw.width, raw.height),
            color: color(raw.color)?,
            pixels: raw.pixels,
        }),
    }
}

pub fn enrolment(collection: String, request: proto::EnrollRequest) -> Result<Enrolment> {
    let pick = match choice("pick", request.pick)? {
        proto::Pick::Unspecified => Pick::Dominant,
        proto::Pick::Largest => Pick::Largest,
        proto::Pick::Central => Pick::Central,
    };
    let face = |image: proto::EnrollImage| NewFace {
        person: if image.person.is_empty() { request.person.clone() } else { image.person },
        image: image.image,
        pick: image
            .r#box
            .map_or(pick, |proto::Box { x, y, width, height }| Pick::At(Bounds { x, y, width, height })),
        labels: image.labels,
    };
    Error::check_limit("images in one call", request.images.len(), crate::limits::IMAGES_PER_CALL)?;
    Error::check_limit("bytes in a name", request.person.len(), 32 * crate::limits::NAME_CHARS)?;
    Ok(Enrolment {
        collection,
        replace: request.replace,
        expires: expiry(request.expire_time)?,
        layout: request.layout.map(layout).transpose()?,
        retrain: match choice("retrain", request.retrain)? {
            proto::Retrain::Unspecified => Retrain::AsNeeded,
            proto::Retrain::Later => Retrain::Later,
            proto::Retrain::Wait => Retrain::Wait,
        },
        faces: request.images.into_iter().map(face).collect(),
    })
}

pub fn settings(settings: proto::Settings, reset: bool) -> Result<SettingsChange> {
    Ok(SettingsChange {
        reset,
        components: settings.keep.map(|keep| match keep {
            settings::Keep::Components(count) => Components::Count(count as usize),
            settings::Keep::MaxLoss(loss) => Components::MaxLoss(loss),
            settings::Keep::Variance(share) => Components::Variance(share),
        }),
        standardize: match choice("standardize", settings.standardize)? {
            proto::Standardize::Unspecified => None,
            proto::Standardize::None => Some(Standardize::None),
            proto::Standardize::Image => Some(Standardize::Image),
            proto::Standardize::Pixel => Some(Standardize::Pixel),
        },
        center: settings.center,
        matcher: match choice("matcher", settings.matcher)? {
            proto::Matcher::Unspecified => None,
            proto::Matcher::Robust => Some(Kind::Robust),
            proto::Matcher::Classic => Some(Kind::Classic),
        },
        strictness: settings.strictness.map(|strictness| match strictness {
            settings::Strictness::Threshold(value) => Strictness::Threshold(value),
            settings::Strictness::FalseMatchRate(rate) => Strictness::FalseMatchRate(rate),
        }),
    })
}
