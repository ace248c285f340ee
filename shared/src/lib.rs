//! What the coordinator and the nodes must agree on. There is no Redis and no browser here.

pub mod address;
pub mod budget;
pub mod connect;
pub mod describe;
pub mod effect;
pub mod failure;
pub mod findings;
pub mod guard;
pub mod keys;
pub mod notation;
pub mod probes;
pub mod proxy;
pub mod scan;
pub mod sites;
pub mod spec;
pub mod task;
pub mod telemetry;
pub mod text;
pub mod trust;

pub use failure::Failure;

/// Raised whenever a node and a coordinator of different builds could misunderstand each other.
pub const LINK_VERSION: u32 = 1;

/// 128 random bits, in hex.
pub fn random_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// Whether `text` could have come from [`random_id`], and so is safe in a key or a path.
pub fn is_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The SHA-256 of a list of parts, in hex. No two lists share an input.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for part in parts {
        context.update(&(part.as_ref().len() as u64).to_be_bytes());
        context.update(part.as_ref());
    }
    hex::encode(context.finish())
}

/// Locks a mutex that guards plain data, which a panic elsewhere cannot leave half-written in a way that matters.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
