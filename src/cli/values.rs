//! Values as users type and read them: times, boxes, labels, counts and the API's enums.

use std::collections::BTreeMap;
use std::time::SystemTime;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use prost_types::Timestamp;

use crate::proto;

/// An API enum whose values go by their own names in lower case, such as `not_a_face`.
pub trait Word: Copy + Into<i32> + Send + Sync + 'static {
    const WORDS: &[(&str, Self)];

    /// Empty for a value that is unspecified or unknown.
    fn word(value: i32) -> &'static str {
        Self::WORDS.iter().find(|(_, each)| (*each).into() == value).map_or("", |(word, _)| word)
    }

    /// Reads a flag's value as the number that a message holds.
    fn parser() -> impl TypedValueParser<Value = i32> {
        let possible = Self::WORDS.iter().map(|&(word, _)| match word {
            "grey" => PossibleValue::new(word).alias("gray"),
            _ => PossibleValue::new(word),
        });
        PossibleValuesParser::new(possible).map(|typed| {
            let typed = typed.replace("gray", "grey");
            Self::WORDS.iter().find(|(word, _)| *word == typed).map_or(0, |&(_, value)| value.into())
        })
    }
}

macro_rules! words {
    ($($kind:ident { $($word:literal: $value:ident),* })*) => {
        $(impl Word for proto::$kind {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$value)),*];
        })*
    };
}

words! {
    Color { "grey": Grey, "rgb": Rgb }
    Decision { "match": Match, "unknown": Unknown, "not_a_face": NotAFace }
    Framing { "whole": Whole, "detect": Detect }
    Matcher { "classic": Classic, "robust": Robust }
    Outcome { "added": Added, "already_enrolled": AlreadyEnrolled, "refused": Refused }
    Pick { "largest": Largest, "central": Central }
    Scope { "identify": Identify, "enroll": Enroll, "admin": Admin }
    Standardize { "none": None, "image": Image, "pixel": Pixel }
    ThresholdSource { "user": User, "calibrated": Calibrated, "built_in": BuiltIn, "none": None }
}

/// A time, or a duration from now.
pub fn parse_future(text: &str) -> Result<Timestamp, String> {
    parse_time(text, SystemTime::checked_add)
}

/// A time, or a duration before now.
pub fn parse_past(text: &str) -> Result<Timestamp, String> {
    parse_time(text, SystemTime::checked_sub)
}

/// A time without an offset is local.
fn parse_time(
    text: &str,
    step: fn(&SystemTime, std::time::Duration) -> Option<SystemTime>,
) -> Result<Timestamp, String> {
    let text = text.trim();
    let relative = || step(&SystemTime::now(), humantime::parse_duration(text).ok()?);
    let local =
        || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp());
    let time = relative().or_else(|| text.parse::<jiff::Timestamp>().ok().or_else(local)?.try_into().ok());
    time.map(Into::into).ok_or_else(|| {
        "write a duration (90min, 12h, 30d), a local time (2030-01-31, \"2030-01-31 18:00\") or \
         2030-01-31T18:00:00Z"
            .to_owned()
    })
}

pub fn instant(time: &Option<Timestamp>) -> Option<jiff::Timestamp> {
    time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok())
}

/// In the local zone; empty if unset.
pub fn local_time(time: &Option<Timestamp>) -> String {
    let local = instant(time).map(|time| time.to_zoned_datetime(TimeZone::system()));
    local.map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Expiry {
    /// Erase after a duration (30d) or at a time (2030-01-31)
    #[arg(long, value_name = "WHEN", value_parser = parse_future)]
    pub expires: Option<Timestamp>,
    /// Remove the expiry
    #[arg(long)]
    pub never_expire: bool,
}

pub fn parse_box(text: &str) -> Result<proto::Box, String> {
    let numbers: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[x, y, width, height]) if width > 0 && height > 0 => Ok(proto::Box { x, y, width, height }),
        _ => Err("write X,Y,WIDTH,HEIGHT in pixels, such as 120,80,64,72".to_owned()),
    }
}

/// As `--box` takes it.
pub fn show_box(proto::Box { x, y, width, height }: &proto::Box) -> String {
    format!("{x},{y},{width},{height}")
}

pub fn parse_label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE, such as department=Sales".to_owned()),
    }
}

pub fn show_labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

/// A name, with its labels if it has any.
pub fn show_person(name: &str, labels: &BTreeMap<String, String>) -> String {
    if labels.is_empty() { name.to_owned() } else { format!("{name} ({})", show_labels(labels)) }
}

pub fn show_layout(layout: &Option<proto::Layout>) -> String {
    let proto::Layout { framing, width, height, color } = layout.unwrap_or_default();
    format!("{} framing, {width}x{height} {}", proto::Framing::word(framing), proto::Color::word(color))
}

/// Four significant digits, which serves the small distances of `robust` and the large ones of `classic`.
pub fn show_number(number: impl Into<f64>) -> String {
    let number = number.into();
    let decimals = if number.abs() < 5e-7 { 0.0 } else { 3.0 - number.abs().log10().floor() };
    format!("{number:.*}", decimals.clamp(0.0, 6.0) as usize)
}

pub fn percent(share: f64) -> String {
    let decimals = if share > 0.0 && share < 0.001 { 3 } else { 1 };
    format!("{:.decimals$}%", 100.0 * share)
}

/// "1 face", "2 faces", "3 people".
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    match (number.to_string(), noun) {
        (one, _) if one == "1" => format!("1 {noun}"),
        (many, "person") => format!("{many} people"),
        (many, _) => format!("{many} {noun}s"),
    }
}

/// The first few of some names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_be_absolute_local_or_relative() {
        assert_eq!(parse_past("1970-01-02T01:00:00+01:00").unwrap().seconds, 86_400);
        assert_eq!(local_time(&parse_future("2030-01-31 18:00").ok()), "2030-01-31 18:00:00");
        assert_eq!(local_time(&parse_future("2030-01-31").ok()), "2030-01-31 00:00:00");
        let span = parse_future("1d").unwrap().seconds - parse_past("2h").unwrap().seconds;
        assert!(span.abs_diff(26 * 3_600) < 60);
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        for text in ["01/02/2030", "30", "soon", ""] {
            assert!(parse_future(text).is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_keep_four_digits() {
        assert_eq!([0.0, 0.123456, 12.3456, 4321.9].map(show_number), ["0", "0.1235", "12.35", "4322"]);
    }
}
