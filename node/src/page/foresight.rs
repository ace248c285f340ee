//! Looks for a target while the browser draws a picture, when the page has nothing else to do. The match serves only
//! as that picture would: briefly, before any input, and while the document has not changed.

use paddock_proto::Target;
use paddock_shared::lock;
use tokio::time::Instant;

use super::{Handle, Locator, Page, picture::REUSE_TIME};

pub struct Foresight {
    target: Target,
    handle: Handle,
    at: Instant,
}

impl Page {
    /// Does nothing in a page with frames. A target that cannot be used is for its own step to report.
    pub(super) async fn foresee(&self, target: Option<&Target>) {
        let is_alone = {
            let state = self.tracker.state.borrow();
            state.top().is_some_and(|top| state.subtree(&top.id).len() == 1)
        };
        if let Some(target) = target.filter(|_| is_alone)
            && let Ok(Some(handle)) = self.only_match(target).await
        {
            *lock(&self.foresight) = Some(Foresight { target: target.clone(), handle, at: Instant::now() });
        }
    }

    pub(super) fn forget_foresight(&self) {
        lock(&self.foresight).take();
    }

    /// Its frame must still be asked whether it has changed.
    pub(super) fn take_foresight(&self, Locator { target, pinned }: Locator<'_>) -> Option<Handle> {
        let foresight = lock(&self.foresight).take()?;
        (pinned.is_none() && foresight.target == *target && foresight.at.elapsed() < REUSE_TIME)
            .then_some(foresight.handle)
    }
}
