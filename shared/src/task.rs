//! Tasks that end with their owner.

use tracing::Instrument;

/// Aborts its task when dropped.
pub type Task<T = ()> = tokio_util::task::AbortOnDropHandle<T>;

#[must_use = "dropping the handle aborts the task"]
#[allow(clippy::disallowed_methods)]
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    Task::new(tokio::spawn(future.in_current_span()))
}

/// Pauses between tries of something that is away: short at first, and never long.
pub struct Backoff(std::time::Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(std::time::Duration::from_millis(20))
    }
}

impl Backoff {
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0.mul_f64(rand::random_range(0.5..1.0))).await;
        self.0 = (self.0 * 2).min(std::time::Duration::from_secs(1));
    }
}

/// Sends an idempotent call until it is answered. The caller bounds the time.
pub async fn until_answered<T, F>(call: impl FnMut() -> F) -> Result<T, crate::Failure>
where
    F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
{
    answered_within(std::time::Duration::MAX, call).await
}

/// The same, but it gives up once the other side has been away for `patience`.
pub async fn answered_within<T, F>(
    patience: std::time::Duration,
    mut call: impl FnMut() -> F,
) -> Result<T, crate::Failure>
where
    F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
{
    // A call that waits for a run may be held for long, and then be sent on by each coordinator that restarts.
    const MAX_LONG_TRIES: u32 = 5;
    let (mut away_since, mut long_tries, mut backoff) = (std::time::Instant::now(), 0, Backoff::default());
    loop {
        let sent = std::time::Instant::now();
        let answer = call().await.map_err(crate::Failure::from);
        if sent.elapsed() > patience && long_tries < MAX_LONG_TRIES {
            (away_since, long_tries) = (std::time::Instant::now(), long_tries + 1);
        }
        match answer {
            Err(failure) if failure.is_maybe_done() && away_since.elapsed() < patience => {
                tracing::debug!(%failure, "sending a call again")
            }
            answer => return answer.map(tonic::Response::into_inner),
        }
        backoff.pause().await;
    }
}
