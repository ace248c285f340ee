//! `verify`: a read-only look, in a tab of its own, at a page fresh from the site.

use std::time::Duration;

use paddock_proto::{Condition, Verify};
use paddock_shared::{Failure, spec::page_address};
use tokio::time::{Instant, timeout_at};

use super::{interrupts::is_final, runner::Runner};
use crate::{actions::check, browser::Context};

/// How long an effect may take to show on the site, unless a step's time is shorter.
const VERIFY_TIME: Duration = Duration::from_secs(10);
/// How long its own requests may take. One that takes longer is a long poll.
const LOADING_TIME: Duration = Duration::from_secs(5);
/// The page is loaded again this often until then.
const RELOAD_PERIOD: Duration = Duration::from_millis(500);

impl Runner {
    /// Whether the condition is false now, so that it can be evidence later.
    pub async fn is_news(&self, verify: &Verify) -> Result<bool, Failure> {
        let tab = self.begin_looking().await?;
        let held = self.look(verify).await;
        self.context.page.close_tab(&tab).await;
        self.end_read_only();
        Ok(held? == Some(false))
    }

    /// Whether the effect shows. If so, the run goes on from that page: the one that got the input may be broken.
    pub async fn verify(&mut self, verify: &Verify) -> Result<bool, Failure> {
        let deadline = self.interrupts.step_deadline().min(Instant::now() + VERIFY_TIME);
        self.camera.forget();
        let looking = async {
            let tab = self.begin_looking().await?;
            let polling = async {
                while self.look(verify).await? != Some(true) {
                    tokio::time::sleep(RELOAD_PERIOD).await;
                }
                Ok::<_, Failure>(())
            };
            match timeout_at(deadline, polling).await {
                Ok(found) => found.map(|()| self.end_read_only()).map(|_| true),
                Err(_) => {
                    self.context.page.close_tab(&tab).await;
                    Ok(false)
                }
            }
        };
        self.interrupts.guard(deadline, looking).await
    }

    async fn begin_looking(&self) -> Result<String, Failure> {
        self.begin_read_only();
        self.context.page.open_tab(false).await
    }

    /// Nothing if the page did not load as asked: an error or a sign-in page lacks every text, and proves nothing.
    async fn look(&self, verify: &Verify) -> Result<Option<bool>, Failure> {
        let Context { page, egress, .. } = &*self.context;
        let url = page_address(Some(&self.run.url), &verify.goto)?;
        // An address that differs only in its fragment would not be loaded again.
        let opened = async {
            if url.fragment().is_some() {
                page.navigate(&"about:blank".parse().map_err(Failure::internal)?).await?;
            }
            page.navigate(&url).await?;
            page.settle(None, None).await?;
            // A list that is still loading lacks every text.
            let _ = tokio::time::timeout(LOADING_TIME, page.requests_ended()).await;
            page.settle(None, None).await
        };
        match opened.await {
            Err(failure) if is_final(&failure) => return Err(failure),
            Err(_) => return Ok(None),
            Ok(()) => {}
        }
        let is_elsewhere = !url::Url::parse(&page.url())
            .is_ok_and(|end| end.path().trim_end_matches('/') == url.path().trim_end_matches('/'));
        let is_broken =
            page.status() >= 400 && page.status() != 404 || egress.look(|traffic| traffic.page_failure.is_some());
        if is_broken || (is_elsewhere && !verify.absent.is_empty()) {
            return Ok(None);
        }
        let condition = Condition { text: verify.text.clone(), absent: verify.absent.clone(), ..Condition::default() };
        page.open_closed_roots().await?;
        Ok(check::unmet(page, &condition).await?.map(|unmet| unmet.is_empty()))
    }
}
