//! Paddock against what other people made: public test data, real applications and stock clients.

#![allow(clippy::unwrap_used)]

mod act;
mod addresses;
mod apps;
mod clients;
mod grpcurl;
#[path = "../harness/mod.rs"]
mod harness;
mod miniwob;
mod names;
mod one_time_codes;
mod public_suffixes;
mod real_app_pages;
mod real_apps;
mod real_pages;
mod real_shop;
mod s3;

use std::path::PathBuf;

/// A file that is kept outside the repository, in the folder that `variable` names.
fn outside_file(variable: &str, name: &str) -> PathBuf {
    let fix = "run `make conformance DATA=path/to/data SHOP=path/to/real-shop`";
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; {fix}"));
    let path = PathBuf::from(folder).join(name);
    assert!(path.is_file(), "{} is missing; {fix}", path.display());
    path
}

fn public_data(name: &str) -> String {
    std::fs::read_to_string(outside_file("PADDOCK_TEST_DATA", name)).unwrap()
}
