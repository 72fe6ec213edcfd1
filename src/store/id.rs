//! Random ids, which say nothing about what they name.

use std::{fmt, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Serialize};

/// Written as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(#[serde(with = "hex")] pub [u8; 16]);

impl Id {
    pub fn random() -> Self {
        Self(super::seal::random())
    }
}

impl From<u128> for Id {
    fn from(number: u128) -> Self {
        Self(number.to_be_bytes())
    }
}

impl From<Id> for u128 {
    fn from(id: Id) -> Self {
        Self::from_be_bytes(id.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from(*self))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self::from)
    }
}
