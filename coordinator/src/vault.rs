//! Seals what must not rest in the clear, with AES-256-GCM under a key derived from a master key. A sealed value
//! names its master key by an id, so several can be in use while one replaces another.

use anyhow::{anyhow, ensure};
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce},
    hkdf, hmac,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use object_store::path::Path;
use paddock_proto::StoredSession;
use paddock_shared::{Failure, digest, random_id};
use prost::Message;

use crate::store::{Store, object};

const FORMAT: &str = "1";
const SALT_BYTES: usize = 32;
pub const MIN_KEY_CHARS: usize = 32;

/// What a sealed value is and whose. It opens only under the same purpose.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Spec {
        run: &'a str,
    },
    Checkpoint {
        entry: &'a str,
    },
    Recording {
        name: &'a str,
    },
    /// The directory's path, which holds the organisation, the project, the kind and the name.
    Saved {
        path: &'a str,
    },
    Session(&'a StoredSession),
    /// To the console, by its name in Redis.
    SignIn {
        name: &'a str,
    },
    FingerprintKey,
}

impl Purpose<'_> {
    fn label(self) -> String {
        match self {
            Self::Recording { name } => format!("recording {name}"),
            Self::Spec { run } => format!("spec {run}"),
            Self::Checkpoint { entry } => format!("checkpoint {entry}"),
            Self::Saved { path } => path.to_owned(),
            Self::Session(session) => {
                let saved = session.saved.clone().unwrap_or_default();
                format!("session {} {} {}", session.scope, saved.name, saved.expire_time.unwrap_or_default().seconds)
            }
            Self::SignIn { name } => format!("sign-in {name}"),
            Self::FingerprintKey => "fingerprint key".to_owned(),
        }
    }
}

struct MasterKey {
    id: String,
    root: hkdf::Prk,
}

impl MasterKey {
    fn new(text: &str) -> anyhow::Result<Self> {
        ensure!(
            text.len() >= MIN_KEY_CHARS,
            "a master key is shorter than {MIN_KEY_CHARS} characters; restore it, or make a first one with `openssl rand -hex 32`"
        );
        let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"paddock").extract(text.as_bytes());
        Ok(Self { id: digest(["key id", text])[..8].to_owned(), root })
    }

    /// Each value has a key of its own, so the nonce can be fixed and no count of values wears the master key out.
    fn cipher(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = self.root.expand(&[b"seal", salt], &AES_256_GCM).expect("one block is a valid length").into();
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }
}

pub struct Vault {
    /// The first seals, and all open.
    keys: Vec<MasterKey>,
    fingerprints: hmac::Key,
}

pub fn fingerprint_key_object() -> Path {
    object(&["fingerprint-key"])
}

impl Vault {
    fn new(master_keys: &str) -> anyhow::Result<Self> {
        let keys = master_keys.trim().split(',').map(|text| MasterKey::new(text.trim())).collect::<Result<_, _>>()?;
        Ok(Self { keys, fingerprints: hmac::Key::new(hmac::HMAC_SHA256, &[]) })
    }

    /// Fingerprints must outlast any master key, so their key is in the store. Opening it also proves the master key.
    pub async fn open_on(store: &Store, master_keys: &str) -> anyhow::Result<Self> {
        let (vault, path) = (Self::new(master_keys)?, fingerprint_key_object());
        let mut sealed = store.get_text(&path).await?;
        if sealed.is_none() {
            store.create(&path, vault.seal(Purpose::FingerprintKey, &(random_id() + &random_id()))).await?;
            sealed = store.get_text(&path).await?;
        }
        let key: String = vault
            .open(Purpose::FingerprintKey, &sealed.unwrap_or_default())
            .map_err(|failure| anyhow!("this store was set up under another master key: {failure}"))?;
        Ok(Self { fingerprints: hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), ..vault })
    }

    pub fn key_id(&self) -> &str {
        &self.keys[0].id
    }

    /// `FORMAT:KEY ID:` and then, in base64, the salt, the ciphertext and its tag.
    pub fn seal(&self, purpose: Purpose<'_>, message: &impl Message) -> String {
        self.seal_bytes(purpose, message.encode_to_vec())
    }

    fn seal_bytes(&self, purpose: Purpose<'_>, mut body: Vec<u8>) -> String {
        let salt: [u8; SALT_BYTES] = rand::random();
        let (cipher, nonce) = self.keys[0].cipher(&salt);
        cipher
            .seal_in_place_append_tag(nonce, Aad::from(purpose.label()), &mut body)
            .expect("messages are far below GCM's limit");
        format!("{FORMAT}:{}:{}", self.key_id(), BASE64_STANDARD.encode([&salt[..], &body].concat()))
    }

    pub fn open<M: Message + Default>(&self, purpose: Purpose<'_>, sealed: &str) -> Result<M, Failure> {
        M::decode(self.open_bytes(purpose, sealed)?.as_slice()).map_err(Failure::internal)
    }

    fn open_bytes(&self, purpose: Purpose<'_>, sealed: &str) -> Result<Vec<u8>, Failure> {
        let altered = || Failure::internal("a sealed value has been altered or moved; restore it, or save it again");
        let [FORMAT, id, body] = sealed.splitn(3, ':').collect::<Vec<_>>()[..] else { return Err(altered()) };
        let key = self.keys.iter().find(|key| key.id == id).ok_or_else(|| {
            Failure::internal(format!("a value is sealed under master key {id:.8}; add that key to PADDOCK_MASTER_KEY"))
        })?;
        let mut bytes = BASE64_STANDARD.decode(body).map_err(|_| altered())?;
        let (salt, body) = bytes.split_at_mut_checked(SALT_BYTES).ok_or_else(altered)?;
        let (cipher, nonce) = key.cipher(salt);
        Ok(cipher.open_in_place(nonce, Aad::from(purpose.label()), body).map_err(|_| altered())?.to_vec())
    }

    /// The same value under the first key. Nothing if it is under that one already.
    pub fn reseal(&self, purpose: Purpose<'_>, sealed: &str) -> Result<Option<String>, Failure> {
        if sealed.split(':').nth(1) == Some(self.key_id()) {
            return Ok(None);
        }
        Ok(Some(self.seal_bytes(purpose, self.open_bytes(purpose, sealed)?)))
    }

    /// A keyed digest, so that nobody who reads Redis can test guesses at a password against it.
    pub fn fingerprint(&self, parts: &[&[u8]]) -> String {
        let tag = hmac::sign(&self.fingerprints, digest(parts).as_bytes());
        hex::encode(&tag.as_ref()[..16])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_under_its_key_and_purpose() {
        let (a, b, value) = ("a".repeat(32), "b".repeat(32), "hunter2".to_owned());
        let (old, both, new) =
            (Vault::new(&a).unwrap(), Vault::new(&format!("{b}, {a}")).unwrap(), Vault::new(&b).unwrap());
        let purpose = Purpose::Saved { path: "saved/acme/web/secret/pin" };
        let sealed = old.seal(purpose, &value);
        let body = BASE64_STANDARD.decode(sealed.rsplit(':').next().unwrap()).unwrap();
        assert!(!String::from_utf8_lossy(&body).contains("hunter2"));
        assert_eq!(both.open(purpose, &sealed).as_ref(), Ok(&value));
        for path in ["saved/other/web/secret/pin", "saved/acme/other/secret/pin", "saved/acme/web/secret/other"] {
            assert!(old.open::<String>(Purpose::Saved { path }, &sealed).is_err());
        }
        assert!(new.open::<String>(purpose, &sealed).unwrap_err().message.contains(old.key_id()));
        let resealed = both.reseal(purpose, &sealed).unwrap().unwrap();
        assert_eq!((new.open(purpose, &resealed), both.reseal(purpose, &resealed)), (Ok(value), Ok(None)));
    }
}
