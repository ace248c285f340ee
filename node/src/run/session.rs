//! A run's use of saved sessions, and what the redactor learns from its own.

use std::time::Duration;

use paddock_proto::Reason;
use paddock_shared::Failure;
use tokio::time::{Instant, timeout};

use super::runner::Runner;
use crate::page::Session;

/// A larger session is neither saved nor put in a checkpoint.
pub const MAX_SESSION_BYTES: usize = 8 << 20;
/// For the browser's own process, which answers even when a page hangs.
const COOKIE_TIME: Duration = Duration::from_secs(1);

/// For writes that are under way, whose replies may set cookies.
const LAST_WRITES_TIME: Duration = Duration::from_secs(1);

impl Runner {
    /// For a run's first step. A checkpoint has a newer session of its own.
    pub async fn start_from_saved_session(&mut self) -> Result<(), Failure> {
        if self.run.spec.session.as_ref().is_none_or(|session| session.from.is_empty()) {
            return Ok(());
        }
        let saved = self.interrupts.within_a_step(self.link.saved_session()).await?;
        self.take_over_session(&saved)?;
        self.interrupts.within_a_step(self.context.page.restore_session(&self.session, &self.run.rules)).await
    }

    pub fn take_over_session(&mut self, json: &str) -> Result<(), Failure> {
        // The parser's error would quote a part of it.
        self.session = serde_json::from_str(json).map_err(|_| Failure::internal("a stored session cannot be read"))?;
        self.session.teach(&mut self.link.redactor());
        Ok(())
    }

    /// After the last step, and before the proxy closes: storage is read from blank pages that it serves.
    pub async fn session_to_save(&mut self) -> Result<Option<String>, Failure> {
        if self.run.spec.dry_run || self.run.spec.session.as_ref().is_none_or(|session| session.save_as.is_empty()) {
            return Ok(None);
        }
        self.await_writes(Instant::now() + LAST_WRITES_TIME, false).await;
        self.interrupts.within_a_step(self.context.page.read_whole_session(&mut self.session)).await?;
        let session = serde_json::to_string(&self.session).map_err(Failure::internal)?;
        if session.len() > MAX_SESSION_BYTES {
            return Err(Failure::new(
                Reason::ActionInvalid,
                format!(
                    "every step passed, but the session is larger than {MAX_SESSION_BYTES} bytes; remove `session.save_as`"
                ),
            ));
        }
        Ok(Some(session))
    }

    /// The proxy has not seen a cookie that a script has set and no request has carried yet.
    pub async fn learn_cookies(&self) {
        let mut session = Session::default();
        if let Ok(Ok(())) = timeout(COOKIE_TIME, self.context.page.read_cookies(&mut session)).await {
            session.teach(&mut self.link.redactor());
        }
    }
}
