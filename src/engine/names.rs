//! The one spelling of a name. It is applied on the way in and on every lookup, so that whatever was
//! accepted can be found again.

use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};
use crate::{limits, store::Labels};

pub const DEFAULT_COLLECTION: &str = "default";

/// In NFC, without space around it. `kind` says what it names, for the error.
pub fn name(kind: &str, text: &str) -> Result<String> {
    let name = tidy("characters in a name", text, limits::NAME_CHARS)?;
    if name.is_empty() {
        return Err(Error::Invalid(format!("the {kind}'s name is missing")));
    }
    match name.chars().find(|character| character.is_control()) {
        Some(control) => Err(Error::Invalid(format!(
            "the {kind}'s name holds the control character U+{:04X}",
            u32::from(control)
        ))),
        None => Ok(name),
    }
}

pub fn collection(text: &str) -> Result<String> {
    if text.is_empty() { Ok(DEFAULT_COLLECTION.into()) } else { name("collection", text) }
}

/// `labels` after `changes`, in which an empty value removes its label.
pub fn relabel(labels: &Labels, changes: &Labels) -> Result<Labels> {
    let mut labels = labels.clone();
    for (key, value) in changes {
        let (key, value) = (name("label", key)?, tidy("characters in a label", value, limits::LABEL_CHARS)?);
        if value.is_empty() {
            labels.remove(&key)
        } else {
            labels.insert(key, value)
        };
    }
    Error::check_limit("labels for one person", labels.len(), limits::LABELS_PER_PERSON)?;
    Ok(labels)
}

fn tidy(what: &'static str, text: &str, limit: usize) -> Result<String> {
    // No character composes from more than a few, so this much text is refused without normalising it.
    if text.len() > 32 * limit {
        return Err(Error::Limit { what, found: text.chars().count(), limit });
    }
    let text: String = text.trim().nfc().collect();
    Error::check_limit(what, text.chars().count(), limit)?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_agree() {
        assert_eq!(name("person", " Zoe\u{308} 李 ").unwrap(), "Zoë 李");
    }

    #[test]
    fn an_accepted_name_is_its_own_spelling() {
        let alphabet =
            ['a', ' ', '\u{308}', '\u{323}', '\u{2000}', '\u{212b}', '\u{1100}', '\u{1161}', '/', '\u{958}'];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let text: String =
                (0..random.usize(..6)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            if let Ok(accepted) = name("person", &text) {
                assert_eq!(name("person", &accepted).unwrap(), accepted);
            }
        }
    }

    #[test]
    fn empty_long_and_control_names_are_refused() {
        for bad in [" ", "a\nb", &"x".repeat(limits::NAME_CHARS + 1)] {
            assert!(name("person", bad).is_err());
        }
    }
}
