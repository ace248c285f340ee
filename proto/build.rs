//! Compiles the `.proto` files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

/// Messages that hold secrets or prompts. `src/lib.rs` gives them a `Debug` that prints neither.
const CONFIDENTIAL: &[&str] = &[
    ".paddock.v1.Secret",
    ".paddock.v1.TypeAction",
    ".paddock.v1.Checkpoint",
    ".paddock.v1.Prompt",
    ".paddock.v1.Header",
    ".paddock.v1.CreateKeyResponse",
    ".paddock.v1.GetSessionResponse",
    ".paddock.v1.PutSessionRequest",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=paddock");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files([
        "paddock/v1/run_service.proto",
        "paddock/v1/operator_service.proto",
        "paddock/v1/node_service.proto",
        "paddock/v1/page_service.proto",
        "paddock/v1/stored.proto",
    ])?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .btree_map(".")
        .bytes(".")
        .skip_debug(CONFIDENTIAL)
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
