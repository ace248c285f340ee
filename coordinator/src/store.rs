//! The object store: runs' records and files, claim objects, and all that must outlast Redis. Every name starts with the format's version.

use std::{
    path::{Path as FilePath, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem, path::Path,
    prefix::PrefixStore,
};
use paddock_proto::{Described, Reason, StepRecord, StoredRun, json};
use paddock_shared::{Failure, is_id};

use crate::state::Entry;

const FORMAT: &str = "v1";
const RESULT: &str = "run.json";
/// How many objects one task reads or writes at once.
pub const PARALLEL_CALLS: usize = 16;

#[derive(Clone)]
pub struct Store(Arc<dyn ObjectStore>);

fn unavailable(error: object_store::Error) -> Failure {
    Failure::new(Reason::Unavailable, format!("the store did not answer: {error}"))
}

/// Where a file store on `folder` keeps one of a run's files.
pub fn run_file_path(folder: &FilePath, run: &str, name: &str) -> PathBuf {
    folder.join(run_object(run, name).as_ref())
}

pub fn object(parts: &[&str]) -> Path {
    Path::from_iter([FORMAT].iter().chain(parts).copied())
}

fn run_object(run: &str, name: &str) -> Path {
    object(&["runs", run, name])
}

/// The attempt is part of the name, so a node that has lost its lease cannot overwrite its successor's record.
fn step_object(run: &str, attempt: u32, number: u32) -> Path {
    run_object(run, &format!("step-{attempt}-{number}.json"))
}

fn recording_object(name: &str) -> Path {
    object(&["recordings", name])
}

fn claims(ledger: &str) -> Path {
    object(&["claims", ledger])
}

/// Pictures and a run's other files are named `<attempt>-<count>.<ending>`.
fn file_object(run: &str, name: &str) -> Result<Path, Failure> {
    let is_file = name.len() < 40
        && name.split_once('.').is_some_and(|(stem, ending)| {
            stem.bytes().all(|b| b.is_ascii_digit() || b == b'-') && ending.bytes().all(|b| b.is_ascii_alphanumeric())
        });
    if is_id(run) && is_file { Ok(run_object(run, name)) } else { Err(no_file()) }
}

fn no_file() -> Failure {
    Failure::new(Reason::NotFound, "there is no such file; use a name from one of the run's step records")
}

impl Store {
    /// `location` is a folder, or `s3://bucket/prefix` with the usual `AWS_*` variables.
    pub fn open(location: &str) -> anyhow::Result<Self> {
        if let Some(rest) = location.strip_prefix("s3://") {
            // Callers and nodes try again by themselves, and must hear soon that they have to.
            let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(5), ..RetryConfig::default() };
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let bucket = AmazonS3Builder::from_env()
                .with_bucket_name(bucket)
                .with_retry(retry)
                .build()
                .context("--store cannot be opened")?;
            return Ok(Self(Arc::new(PrefixStore::new(bucket, prefix))));
        }
        anyhow::ensure!(!location.contains("://"), "--store is a folder or an s3:// URL");
        std::fs::create_dir_all(location).with_context(|| format!("the store's folder {location} cannot be made"))?;
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(location)?.with_fsync(true).with_automatic_cleanup(true))))
    }

    pub async fn put(&self, path: &Path, bytes: impl Into<Bytes>) -> Result<(), Failure> {
        self.0.put(path, bytes.into().into()).await.map(drop).map_err(unavailable)
    }

    async fn get(&self, path: &Path) -> Result<Option<Bytes>, Failure> {
        match self.0.get(path).await {
            Ok(object) => object.bytes().await.map(Some).map_err(unavailable),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }

    /// Says whether it was this call that made the object. One that is there already is left as it is.
    pub async fn create(&self, path: &Path, bytes: impl Into<Bytes>) -> Result<bool, Failure> {
        match self.0.put_opts(path, bytes.into().into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub async fn delete(&self, path: &Path) -> Result<(), Failure> {
        match self.0.delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(unavailable(error)),
        }
    }

    /// Every object under `folder`, in no order.
    pub fn list(&self, folder: &Path) -> BoxStream<'static, Result<Path, Failure>> {
        Box::pin(self.0.list(Some(folder)).map_ok(|object| object.location).map_err(unavailable))
    }

    /// The folders directly in `folder`.
    pub async fn folders(&self, folder: &Path) -> Result<Vec<Path>, Failure> {
        Ok(self.0.list_with_delimiter(Some(folder)).await.map_err(unavailable)?.common_prefixes)
    }

    /// All of a run but its result.
    pub async fn delete_evidence(&self, run: &str) -> Result<(), Failure> {
        let result = run_object(run, RESULT);
        let evidence = self.list(&object(&["runs", run])).try_filter(|path| std::future::ready(*path != result));
        evidence.try_for_each_concurrent(PARALLEL_CALLS, |path| async move { self.delete(&path).await }).await
    }

    pub async fn delete_all(&self, folder: &Path) -> Result<(), Failure> {
        self.list(folder).try_for_each_concurrent(PARALLEL_CALLS, |path| async move { self.delete(&path).await }).await
    }

    pub async fn get_text(&self, path: &Path) -> Result<Option<String>, Failure> {
        Ok(self.get(path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub async fn get_message<M: Described>(&self, path: &Path) -> Result<Option<M>, Failure> {
        self.get(path).await?.map(|bytes| json::decode(&bytes).map_err(Failure::internal)).transpose()
    }

    pub async fn put_step(&self, run: &str, record: &StepRecord) -> Result<(), Failure> {
        self.put(&step_object(run, record.attempt, record.number), json::encode(record)).await
    }

    pub async fn step(&self, run: &str, attempt: u32, number: u32) -> Result<StepRecord, Failure> {
        let record = self.get_message(&step_object(run, attempt, number)).await?;
        record
            .ok_or_else(|| Failure::new(Reason::NotFound, format!("step record {number} is past the farm's retention")))
    }

    pub async fn put_file(&self, run: &str, name: &str, content: Bytes) -> Result<(), Failure> {
        self.put(&file_object(run, name)?, content).await
    }

    pub async fn file(&self, run: &str, name: &str) -> Result<Bytes, Failure> {
        self.get(&file_object(run, name)?).await?.ok_or_else(no_file)
    }

    pub async fn put_run(&self, id: &str, run: &StoredRun) -> Result<(), Failure> {
        self.put(&run_object(id, RESULT), json::encode(run)).await
    }

    pub async fn run(&self, id: &str) -> Result<Option<StoredRun>, Failure> {
        self.get_message(&run_object(id, RESULT)).await
    }

    pub async fn put_recording(&self, name: &str, sealed: String) -> Result<(), Failure> {
        self.put(&recording_object(name), sealed).await
    }

    pub async fn recording(&self, name: &str) -> Result<Option<String>, Failure> {
        self.get_text(&recording_object(name)).await
    }

    /// Creates claim object `number`, or returns the entry that already has it.
    pub async fn create_claim(&self, number: u32, entry: &Entry) -> Result<Option<Entry>, Failure> {
        let body = serde_json::to_vec(entry).map_err(Failure::internal)?;
        let path = claims(&entry.ledger).join(format!("{number}.json"));
        if self.create(&path, body).await? { Ok(None) } else { self.claim_at(&path).await.map(Some) }
    }

    /// Every claim object under an effect key, oldest first.
    pub async fn claims(&self, ledger: &str) -> Result<Vec<Entry>, Failure> {
        let mut entries: Vec<Entry> =
            self.list(&claims(ledger)).and_then(|path| async move { self.claim_at(&path).await }).try_collect().await?;
        entries.sort_by_key(|entry| entry.claimed_ms);
        Ok(entries)
    }

    async fn claim_at(&self, path: &Path) -> Result<Entry, Failure> {
        // S3 reports a conflict while another create is still under way, so a missing object is "try again".
        let bytes = self
            .get(path)
            .await?
            .ok_or_else(|| Failure::new(Reason::Unavailable, "a claim object is still being written"))?;
        serde_json::from_slice(&bytes).map_err(Failure::internal)
    }
}
