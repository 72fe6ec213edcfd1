//! Pages of a list. A page token is the last key given, so a page costs the same wherever it lies, and
//! changes between pages neither repeat nor skip what stays.

use std::{ops::Bound, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::{
    engine::{Error, Result},
    limits,
};

const DEFAULT_SIZE: usize = 100;

pub struct Page<K> {
    pub size: usize,
    pub after: Option<K>,
}

impl<K: FromStr + ToString + Clone> Page<K> {
    /// A size past the limit is cut to it.
    pub fn new(size: u32, token: &str) -> Result<Self> {
        let size = if size == 0 { DEFAULT_SIZE } else { limits::PAGE_SIZE.min(size as usize) };
        let key = || String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?.parse().ok();
        let invalid = || Error::Invalid("the page token is not one that this list gave".into());
        Ok(Self { size, after: (!token.is_empty()).then(|| key().ok_or_else(invalid)).transpose()? })
    }

    /// The keys that have not been given yet.
    pub fn rest(&self) -> (Bound<K>, Bound<K>) {
        (self.after.clone().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
    }

    /// The page's items, and the token for the next page.
    pub fn take<T>(&self, mut rest: impl Iterator<Item = (K, T)>) -> (Vec<T>, String) {
        let (mut keys, items): (Vec<K>, Vec<T>) = rest.by_ref().take(self.size).unzip();
        let more = items.len() == self.size && rest.next().is_some();
        (items, token(keys.pop().filter(|_| more)))
    }
}

/// Empty at the end of the list.
pub fn token(last: Option<impl ToString>) -> String {
    last.map(|key| URL_SAFE_NO_PAD.encode(key.to_string())).unwrap_or_default()
}
