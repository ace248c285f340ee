//! axe-core's package: pinned by version and hash, kept in the user's cache folder, and fetched on first need from
//! the npm registry that this machine is set up to use. Wherever it came from, it is hashed each time it is loaded.

use std::{
    io::{Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use aws_lc_rs::digest::{SHA512, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use etcetera::BaseStrategy;
use paddock_shared::trust::TrustOptions;
use tokio::{process::Command, sync::OnceCell, time::timeout};

/// The version, and the integrity hash of its package as npm gives it. `deploy/setup.sh` reads it too.
const PIN: &str = include_str!("axe-core.pin");
const FETCH_TIME: Duration = Duration::from_secs(40);
/// Ten times the package.
const MAX_PACKAGE_BYTES: usize = 8 << 20;

pub fn version() -> &'static str {
    PIN.split_whitespace().next().unwrap_or_default()
}

fn package_name() -> String {
    format!("axe-core-{}.tgz", version())
}

fn package_path() -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("there is no home folder; set HOME and XDG_CACHE_HOME")?;
    Ok(folders.cache_dir().join("paddock").join(package_name()))
}

/// A function that defines `axe` in the world in which it is called.
pub async fn installer() -> anyhow::Result<&'static str> {
    static SOURCE: OnceCell<String> = OnceCell::const_new();
    Ok(SOURCE.get_or_try_init(async || anyhow::Ok(format!("function () {{\n{}\n}}", load().await?))).await?)
}

/// Installs axe-core if it is missing. Says what was found.
pub async fn try_axe() -> anyhow::Result<String> {
    installer().await?;
    Ok(format!("{}, {}", version(), package_path()?.display()))
}

async fn load() -> anyhow::Result<String> {
    let path = package_path()?;
    if let Ok(package) = tokio::fs::read(&path).await {
        match unpack(package).await {
            Ok(source) => return Ok(source),
            Err(error) => tracing::warn!(%error, path = %path.display(), "fetching axe-core again"),
        }
    }
    let fetching = async {
        let package = timeout(FETCH_TIME, fetch()).await.context("the registry did not answer")??;
        let source = unpack(package.clone()).await?;
        // A node whose disk is read-only still works, and fetches it at each start.
        if let Err(error) = keep(&path, &package) {
            tracing::warn!(%error, path = %path.display(), "axe-core cannot be kept");
        }
        anyhow::Ok(source)
    };
    fetching.await.map_err(|error| {
        anyhow::anyhow!(
            "axe-core {0} is not installed, and was not fetched: {error:#}. Install npm, or set NPM_CONFIG_REGISTRY to an \
             npm registry's address, or run `npm pack axe-core@{0}` elsewhere and copy its file to {1}",
            version(),
            path.display()
        )
    })
}

/// A registry that the environment names is asked directly, which needs no Node.js. Otherwise npm does the asking,
/// with its own mirror, proxy and credentials.
async fn fetch() -> anyhow::Result<Vec<u8>> {
    let named = ["NPM_CONFIG_REGISTRY", "npm_config_registry"].into_iter().find_map(|name| std::env::var(name).ok());
    match (named.filter(|registry| !registry.is_empty()), which::which("npm")) {
        (Some(registry), npm) => match (download(&registry).await, npm) {
            (Err(_), Ok(npm)) => pack(&npm).await,
            (downloaded, _) => downloaded,
        },
        (None, Ok(npm)) => pack(&npm).await,
        (None, Err(_)) => bail!("this machine names no npm registry"),
    }
}

async fn download(registry: &str) -> anyhow::Result<Vec<u8>> {
    let client =
        reqwest::Client::builder().tls_backend_preconfigured(TrustOptions::default().client_config()?).build()?;
    let address = format!("{}/axe-core/-/{}", registry.trim_end_matches('/'), package_name());
    // The address may hold credentials.
    let sent = client.get(address).send().await.and_then(reqwest::Response::error_for_status);
    let (mut response, mut package) = (sent.map_err(reqwest::Error::without_url)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        package.extend_from_slice(&chunk);
        ensure!(package.len() <= MAX_PACKAGE_BYTES, "the registry sent more than the package");
    }
    Ok(package)
}

async fn pack(npm: &Path) -> anyhow::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(npm);
    command.args(["pack", "--ignore-scripts", "--loglevel=error", &format!("axe-core@{}", version())]);
    let output = command.current_dir(folder.path()).kill_on_drop(true).output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`npm pack` failed ({})", said.lines().next().unwrap_or_default());
    Ok(tokio::fs::read(folder.path().join(package_name())).await?)
}

fn keep(path: &Path, package: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().context("the path has a folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(package)?;
    Ok(file.persist(path).map(drop)?)
}

async fn unpack(package: Vec<u8>) -> anyhow::Result<String> {
    let unpacking = tokio::task::spawn_blocking(move || {
        let integrity = format!("sha512-{}", BASE64_STANDARD.encode(digest(&SHA512, &package)));
        ensure!(PIN.split_whitespace().nth(1) == Some(&integrity), "the package does not have the pinned hash");
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(package.as_slice())).entries()? {
            let (mut entry, mut source) = (entry?, String::new());
            if entry.path()?.ends_with("package/axe.min.js") {
                entry.read_to_string(&mut source)?;
                return Ok(source);
            }
        }
        bail!("the package has no axe.min.js")
    });
    unpacking.await?
}
