//! The parsers under test, from their own source files. This crate stands in for the two that they import.

#![allow(dead_code)]

extern crate self as paddock_proto;
extern crate self as paddock_shared;

use std::hash::{DefaultHasher, Hash, Hasher};

#[path = "../../shared/src/budget.rs"]
pub mod budget;
#[path = "../../shared/src/failure.rs"]
pub mod failure;
#[path = "../../shared/src/notation/print.rs"]
pub mod print;
#[path = "../../proto/src/lib.rs"]
mod proto;
#[path = "../../shared/src/notation/read.rs"]
pub mod read;
#[path = "../../shared/src/sites.rs"]
pub mod sites;
#[path = "../../shared/src/text.rs"]
pub mod text;
#[path = "../../shared/src/notation/tree.rs"]
pub mod tree;
#[path = "../../node/src/egress/write.rs"]
pub mod write;

pub use failure::Failure;
pub use proto::*;

/// In place of SHA-256, whose library takes longer to build than all the rest.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = DefaultHasher::new();
    parts.into_iter().for_each(|part| part.as_ref().hash(&mut hasher));
    hasher.finish().to_string()
}
