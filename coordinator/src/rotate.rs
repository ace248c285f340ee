//! Seals everything again under the first master key, so that the others can be dropped.

use futures::TryStreamExt;
use object_store::path::Path;
use paddock_proto::{RotateVaultResponse, StoredSession, json};
use paddock_shared::Failure;

use crate::{
    Farm,
    auth::Caller,
    saved::value_object,
    store::object,
    vault::{Purpose, fingerprint_key_object},
};

struct Rotation<'a> {
    farm: &'a Farm,
    report: RotateVaultResponse,
}

impl Rotation<'_> {
    /// One value that does not open must not keep the rest under a key that may have leaked.
    fn reseal(&mut self, purpose: Purpose<'_>, sealed: &str) -> Option<String> {
        let resealed = self.farm.vault.reseal(purpose, sealed).inspect_err(|failure| {
            tracing::warn!(%failure, "a value was not sealed again");
            self.report.unopened += 1;
        });
        resealed.ok()?.inspect(|_| self.report.resealed += 1)
    }

    async fn reseal_object(&mut self, purpose: Purpose<'_>, path: &Path) -> Result<(), Failure> {
        match self.farm.store.get_text(path).await?.and_then(|sealed| self.reseal(purpose, &sealed)) {
            Some(resealed) => self.farm.store.put(path, resealed).await,
            None => Ok(()),
        }
    }

    async fn in_store(&mut self) -> Result<(), Failure> {
        let Farm { store, directory, .. } = self.farm;
        let saved: Vec<_> =
            directory.read().saved_under("").map(|(path, entry)| (path.clone(), entry.clone())).collect();
        for (path, entry) in saved {
            let value = value_object(&path, &entry);
            self.reseal_object(Purpose::Saved { path: &path }, &value).await?;
            // A value that was erased meanwhile must not come back.
            directory.catch_up().await?;
            if directory.read().saved(&path) != Some(&entry) {
                store.delete(&value).await?;
            }
        }
        let mut sessions = store.list(&object(&["sessions"]));
        while let Some(path) = sessions.try_next().await? {
            if let Some(session) = store.get_message::<StoredSession>(&path).await?
                && let Some(sealed) = self.reseal(Purpose::Session(&session), &session.sealed)
            {
                store.put(&path, json::encode(&StoredSession { sealed, ..session })).await?;
            }
        }
        let mut recordings = store.list(&object(&["recordings"]));
        while let Some(path) = recordings.try_next().await? {
            self.reseal_object(Purpose::Recording { name: path.filename().unwrap_or_default() }, &path).await?;
        }
        let mut checkpoints = store.list(&object(&["checkpoints"]));
        while let Some(path) = checkpoints.try_next().await? {
            self.reseal_object(Purpose::Checkpoint { entry: path.filename().unwrap_or_default() }, &path).await?;
        }
        Ok(())
    }

    async fn in_redis(&mut self) -> Result<(), Failure> {
        let state = &self.farm.state;
        let mut cursor = Some(0);
        while let Some(from) = cursor {
            let (next, values) = state.scan_sealed(from).await?;
            for value in values {
                let purpose = match &value.entry {
                    Some(entry) => Purpose::Checkpoint { entry },
                    None => Purpose::Spec { run: value.key.rsplit(':').next().unwrap_or_default() },
                };
                if let Some(resealed) = self.reseal(purpose, &value.sealed) {
                    state.replace_sealed(&value, &resealed).await?;
                }
            }
            cursor = next;
        }
        Ok(())
    }
}

impl Farm {
    pub async fn rotate_vault(&self, caller: &Caller) -> Result<RotateVaultResponse, Failure> {
        caller.must_operate()?;
        let key_id = self.vault.key_id().to_owned();
        self.audit(caller, "vault.rotate", "", &format!("to master key {key_id}")).await?;
        let mut rotation = Rotation { farm: self, report: RotateVaultResponse { key_id, ..Default::default() } };
        rotation.in_redis().await?;
        rotation.in_store().await?;
        // Last, so that a coordinator which lacks the old key does not start before all the rest is done.
        rotation.reseal_object(Purpose::FingerprintKey, &fingerprint_key_object()).await?;
        Ok(rotation.report)
    }
}
