//! Seals what must not rest in the clear, with AES-256-GCM under a key derived from the master key.

use anyhow::ensure;
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce},
    hkdf, hmac,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_shared::Failure;
use prost::Message;

const FORMAT: u8 = 1;
const SALT_BYTES: usize = 32;
pub const MIN_KEY_CHARS: usize = 32;

/// What a sealed value is and whose. It opens only under the same purpose.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Spec { run: &'a str },
    Checkpoint { entry: &'a str },
    Recording { name: &'a str },
}

impl Purpose<'_> {
    fn label(self) -> String {
        match self {
            Self::Recording { name } => format!("recording {name}"),
            Self::Spec { run } => format!("spec {run}"),
            Self::Checkpoint { entry } => format!("checkpoint {entry}"),
        }
    }
}

pub struct Vault {
    root: hkdf::Prk,
    fingerprints: hmac::Key,
}

impl Vault {
    pub fn new(master_key: &str) -> anyhow::Result<Self> {
        let master_key = master_key.trim();
        ensure!(master_key.len() >= MIN_KEY_CHARS, "the master key is cut short; restore it from a backup");
        let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"paddock").extract(master_key.as_bytes());
        let fingerprints =
            root.expand(&[b"fingerprint"], hmac::HMAC_SHA256).expect("one block is a valid length").into();
        Ok(Self { root, fingerprints })
    }

    /// Each value has a key of its own, so the nonce can be fixed and no count of values wears the master key out.
    fn cipher(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = self.root.expand(&[b"seal", salt], &AES_256_GCM).expect("one block is a valid length").into();
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }

    /// In base64: the format's version, the salt, the ciphertext and its tag.
    pub fn seal(&self, purpose: Purpose<'_>, message: &impl Message) -> String {
        let salt: [u8; SALT_BYTES] = rand::random();
        let (cipher, nonce) = self.cipher(&salt);
        let mut body = message.encode_to_vec();
        cipher
            .seal_in_place_append_tag(nonce, Aad::from(purpose.label()), &mut body)
            .expect("messages are far below GCM's limit");
        BASE64_STANDARD.encode([&[FORMAT][..], &salt, &body].concat())
    }

    pub fn open<M: Message + Default>(&self, purpose: Purpose<'_>, sealed: &str) -> Result<M, Failure> {
        let opened = BASE64_STANDARD.decode(sealed).ok().and_then(|mut bytes| {
            let (head, body) = bytes.split_at_mut_checked(1 + SALT_BYTES).filter(|(head, _)| head[0] == FORMAT)?;
            let (cipher, nonce) = self.cipher(&head[1..]);
            M::decode(&*cipher.open_in_place(nonce, Aad::from(purpose.label()), body).ok()?).ok()
        });
        opened.ok_or_else(|| {
            Failure::internal("a sealed value does not open; give every coordinator the master key that sealed it")
        })
    }

    /// A keyed digest, so that nobody who reads Redis can test guesses at a password against it.
    pub fn fingerprint(&self, parts: &[&[u8]]) -> String {
        let tag = hmac::sign(&self.fingerprints, paddock_shared::digest(parts).as_bytes());
        hex::encode(&tag.as_ref()[..16])
    }
}

#[cfg(test)]
mod tests {
    use paddock_proto::Target;

    use super::*;

    #[test]
    fn a_sealed_value_opens_only_under_its_key_and_purpose() {
        let (vault, value) =
            (Vault::new(&"a".repeat(32)).unwrap(), Target { text: "hunter2".into(), ..Target::default() });
        let sealed = vault.seal(Purpose::Spec { run: "1" }, &value);
        assert!(!String::from_utf8_lossy(&BASE64_STANDARD.decode(&sealed).unwrap()).contains("hunter2"));
        assert_eq!(vault.open(Purpose::Spec { run: "1" }, &sealed), Ok(value));
        assert!(vault.open::<Target>(Purpose::Spec { run: "2" }, &sealed).is_err());
        assert!(vault.open::<Target>(Purpose::Checkpoint { entry: "1" }, &sealed).is_err());
        assert!(Vault::new(&"b".repeat(32)).unwrap().open::<Target>(Purpose::Spec { run: "1" }, &sealed).is_err());
    }
}
