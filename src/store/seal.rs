//! Keys, and sealing with AES-256-GCM. Sealed bytes open only for the purpose and id that they were sealed
//! for, so one stored value cannot stand in for another, and any damage shows.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf,
};

use super::Id;

#[derive(Clone)]
pub struct Key([u8; 32]);

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Key(Id),
    Record,
    Blob { part: u32 },
    Template { model: Id },
    Log,
}

impl Purpose {
    fn aad(self) -> Aad<[u8; 17]> {
        let (tag, id) = match self {
            Self::Key(id) => (b'k', id),
            Self::Record => (b'r', Id::from(0)),
            Self::Blob { part } => (b'b', Id::from(u128::from(part))),
            Self::Template { model } => (b't', model),
            Self::Log => (b'l', Id::from(0)),
        };
        let mut aad = [tag; 17];
        aad[1..].copy_from_slice(&id.0);
        Aad::from(aad)
    }
}

pub(super) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

impl Key {
    pub fn random() -> Self {
        Self(random())
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text.trim()).ok().map(Self)
    }

    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    /// An independent key for another use (HKDF-SHA-256).
    pub fn derive(&self, context: &[u8]) -> Self {
        let mut key = [0; 32];
        hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &self.0)
            .expand(&[context], hkdf::HKDF_SHA256)
            .and_then(|output| output.fill(&mut key))
            .expect("HKDF gives 32 bytes");
        Self(key)
    }

    /// Gives ciphertext, tag and nonce, in that order, so that opening moves no bytes.
    pub(super) fn seal(&self, purpose: Purpose, plain: &[u8]) -> Vec<u8> {
        let nonce = random::<NONCE_LEN>();
        let mut sealed = Vec::with_capacity(plain.len() + AES_256_GCM.tag_len() + NONCE_LEN);
        sealed.extend_from_slice(plain);
        self.cipher()
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), purpose.aad(), &mut sealed)
            .expect("values are far below GCM's size limit");
        sealed.extend_from_slice(&nonce);
        sealed
    }

    pub(super) fn open(&self, purpose: Purpose, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let length = self.cipher().open_in_place(nonce, purpose.aad(), body).ok()?.len();
        sealed.truncate(length);
        Some(sealed)
    }

    pub(super) fn wrap(&self, id: Id, key: &Self) -> Vec<u8> {
        self.seal(Purpose::Key(id), &key.0)
    }

    pub(super) fn unwrap(&self, id: Id, wrapped: Vec<u8>) -> Option<Self> {
        self.open(Purpose::Key(id), wrapped)?.try_into().ok().map(Self)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.0).expect("the key has 32 bytes"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_bytes_open_only_whole_and_with_their_key_and_purpose() {
        let (key, purpose) = (Key::random(), Purpose::Blob { part: 1 });
        let sealed = key.seal(purpose, b"a chip");
        assert_eq!(key.open(purpose, sealed.clone()).unwrap(), b"a chip");
        assert_eq!(key.open(Purpose::Blob { part: 2 }, sealed.clone()), None);
        assert_eq!(key.derive(b"other").open(purpose, sealed.clone()), None);
        for at in 0..sealed.len() {
            let mut damaged = sealed.clone();
            damaged[at] ^= 1;
            assert_eq!(key.open(purpose, damaged), None);
            assert_eq!(key.open(purpose, sealed[..at].to_vec()), None);
        }
    }
}
