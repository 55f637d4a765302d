//! Authenticated encryption under keys that can be rotated. To *seal* is to encrypt, and to *open* is to decrypt.
//!
//! A sealed value is: version (1 byte), key id (4), nonce (24), XChaCha20-Poly1305 ciphertext and tag. The nonce is
//! long enough that random ones do not collide, however many values are sealed.

use std::{fmt, iter::once, sync::Arc};

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use hkdf::Hkdf;
use sha2::Sha256;

const VERSION: u8 = 1;

/// Keys that seal values. The first one seals, and any of them opens.
#[derive(Clone)]
pub struct Keyring {
    first: Key,
    older: Arc<[Key]>,
}

impl Keyring {
    /// A keyring that seals with `first` and also opens what `older` keys sealed.
    pub fn new(first: [u8; 32], older: impl IntoIterator<Item = [u8; 32]>) -> Self {
        Self {
            first: Key::new(first),
            older: older.into_iter().map(Key::new).collect(),
        }
    }

    /// A keyring whose values open only in this process.
    pub fn ephemeral() -> Self {
        Self::new(random(), [])
    }

    /// Derives a keyring for one purpose. The original keys cannot be worked out from the derived ones.
    pub fn derive(&self, purpose: &str) -> Self {
        let first = expand(&self.first.secret, purpose);
        let older = self.older.iter().map(|key| expand(&key.secret, purpose));
        Self::new(first, older)
    }

    /// Sixteen hex digits that change with `text`. Without the first key, no guess at the text can be checked against them.
    pub fn fingerprint(&self, text: &str) -> String {
        let digest: [u8; 8] = expand(&self.first.secret, &format!("fingerprint {text}"));
        hex::encode(digest)
    }

    /// Seals `plain`, so that it opens only with the same `context`.
    pub fn seal(&self, context: &[&[u8]], plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; 24] = random();
        let payload = Payload {
            msg: plain,
            aad: &frame(context),
        };
        let encrypted = self.first.cipher().encrypt(&nonce.into(), payload);
        #[expect(clippy::expect_used, reason = "encryption fails only past 256 GiB")]
        let ciphertext = encrypted.expect("the value fits the cipher");
        [&[VERSION][..], &self.first.id, &nonce, &ciphertext].concat()
    }

    /// Opens a sealed value.
    ///
    /// # Errors
    /// If its key is not here, or it was changed or sealed for another context.
    pub fn open(&self, context: &[&[u8]], sealed: &[u8]) -> Result<Vec<u8>, OpenError> {
        let rest = sealed.strip_prefix(&[VERSION]).ok_or(OpenError::Invalid)?;
        let (id, rest) = rest.split_first_chunk::<4>().ok_or(OpenError::Invalid)?;
        let (nonce, ciphertext) = rest.split_first_chunk::<24>().ok_or(OpenError::Invalid)?;
        let mut keys = once(&self.first).chain(self.older.iter());
        let key = keys.find(|key| key.id == *id).ok_or(OpenError::MissingKey)?;
        let payload = Payload {
            msg: ciphertext,
            aad: &frame(context),
        };
        key.cipher()
            .decrypt(&(*nonce).into(), payload)
            .map_err(|_| OpenError::Invalid)
    }

    /// Whether the first key sealed this.
    pub fn is_current(&self, sealed: &[u8]) -> bool {
        sealed.get(1..5) == Some(&self.first.id)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keyring")
    }
}

/// Why a sealed value does not open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// None of the keys sealed it.
    #[error("it was sealed with a key that is not in the keyring")]
    MissingKey,
    /// It is damaged, or belongs to something else.
    #[error("it is damaged or was sealed for something else")]
    Invalid,
}

/// Bytes from the operating system's generator.
///
/// # Panics
/// If the system has none, since nothing could then be kept secret.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    #[expect(clippy::expect_used, reason = "there is no safe way to go on")]
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

#[derive(Clone)]
struct Key {
    id: [u8; 4],
    secret: [u8; 32],
}

impl Key {
    fn new(secret: [u8; 32]) -> Self {
        Self {
            id: expand(&secret, "key id"),
            secret,
        }
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.secret.into())
    }
}

/// Derives bytes for one purpose from a secret, with HKDF.
fn expand<const N: usize>(secret: &[u8; 32], purpose: &str) -> [u8; N] {
    let mut output = [0; N];
    #[expect(clippy::expect_used, reason = "HKDF fails only past 8,160 bytes of output")]
    Hkdf::<Sha256>::new(None, secret)
        .expand(purpose.as_bytes(), &mut output)
        .expect("the output is short");
    output
}

/// Puts each part's length before it, so that `["ab", "c"]` and `["a", "bc"]` differ.
fn frame(parts: &[&[u8]]) -> Vec<u8> {
    let mut framed = Vec::new();
    for part in parts {
        framed.extend_from_slice(&(part.len() as u64).to_be_bytes());
        framed.extend_from_slice(part);
    }
    framed
}
