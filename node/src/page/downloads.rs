//! Downloads. The browser refuses them unless the step's input may keep them. It then writes each under a name of
//! its own making, never the site's, and is stopped as soon as the run's limit is passed.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use chromiumoxide::cdp::browser_protocol::{browser, target::CloseTargetParams};
use paddock_shared::Failure;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{
    Page, Tracker,
    events::DownloadEvent,
    state::{ANNOUNCEMENT_TIME, LINGER_TIME, MAX_NOTES},
};
use crate::browser::Profile;

/// How long a site may take to begin a file that the run would keep.
const EXPORT_TIME: Duration = Duration::from_secs(30);
/// The browser reports progress twice a second, which on a fast link is far past the limit. So the disk is asked.
const MEASURING_PERIOD: Duration = Duration::from_millis(10);
const MAX_KEPT_FILES: u32 = 100;

/// Why a download was not kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    Refused,
    /// It comes from outside the run's sites.
    Foreign,
    TooLarge,
    TooMany,
    Broken,
    Unfinished,
}

#[derive(Debug)]
struct Transfer {
    guid: String,
    name: String,
    url: String,
    bytes: u64,
    /// Nothing while it is under way.
    outcome: Option<Result<(), Loss>>,
}

/// A download that has ended. Its name is the site's, and only text.
pub struct Downloaded {
    pub name: String,
    pub url: String,
    pub content: Result<Bytes, Loss>,
}

#[derive(Debug, Default)]
pub struct Downloads {
    /// The run's limit in bytes, while the browser is told to keep them.
    limit: Option<u64>,
    kept_bytes: u64,
    kept_files: u32,
    /// Since the last step's record.
    transfers: Vec<Transfer>,
    /// How many the page has set off since then, and until when one that has not begun is waited for.
    announced: usize,
    expected_until: Option<Instant>,
    /// The addresses of those that the run wants, and that a site has been asked for.
    asked: Vec<String>,
}

impl Downloads {
    /// With its address if the site has yet to answer.
    pub fn announce(&mut self, asked: Option<&Url>) {
        let asked = asked.filter(|_| self.are_kept() && self.asked.len() < MAX_NOTES);
        let time = if asked.is_some() { EXPORT_TIME } else { LINGER_TIME };
        self.asked.extend(asked.map(Url::to_string));
        self.announced += 1;
        self.expected_until = self.expected_until.max(Some(Instant::now() + time));
    }

    pub fn are_kept(&self) -> bool {
        self.limit.is_some()
    }

    fn expected_until(&self) -> Option<Instant> {
        self.expected_until.filter(|until| self.announced > self.transfers.len() && *until > Instant::now())
    }
}

impl Tracker {
    pub fn has_download(&self, guid: &str) -> bool {
        self.state.borrow().downloads.transfers.iter().any(|transfer| transfer.guid == guid)
    }

    pub fn begin_download(&self, DownloadEvent { guid, frame_id, url, suggested_filename: name, .. }: DownloadEvent) {
        self.state.send_modify(|state| {
            // A tab that was opened for the file has nothing to show, and would hide the page.
            let is_blank = state.frame(&frame_id).is_some_and(|frame| matches!(&*frame.url, "" | "about:blank"));
            if let Some(index) = state.tabs.iter().position(|tab| tab.id == frame_id).filter(|at| *at > 0 && is_blank) {
                state.tabs.remove(index);
                self.cdp.post("", CloseTargetParams::new(frame_id.clone()));
            }
            if !state.is_navigating() {
                self.return_to_page(state);
            }
            // A file that a page has made is as foreign as its frame.
            let source = Url::parse(&url).ok().filter(Url::has_host).or_else(|| state.address_of(&frame_id));
            let downloads = &mut state.downloads;
            downloads.expected_until = downloads.expected_until.min(Some(Instant::now() + ANNOUNCEMENT_TIME));
            let loss = match downloads.limit {
                None => Some(Loss::Refused),
                Some(_) if source.is_some_and(|url| self.egress.check_page(&url).is_err()) => Some(Loss::Foreign),
                Some(_) if downloads.kept_files >= MAX_KEPT_FILES => Some(Loss::TooMany),
                Some(_) => None,
            };
            downloads.kept_files += u32::from(loss.is_none());
            if loss.is_some() {
                self.cancel_download(&guid);
            }
            if loss.is_none() || downloads.transfers.len() < MAX_NOTES {
                // The address of a file that the page made is the file itself.
                let url = if url.starts_with("data:") { "data:".to_owned() } else { url };
                downloads.transfers.push(Transfer { guid, name, url, bytes: 0, outcome: loss.map(Err) });
            }
        });
    }

    pub fn advance_download(&self, event: DownloadEvent) {
        let outcome = match event.state.as_str() {
            "completed" => Some(Ok(())),
            "canceled" => Some(Err(Loss::Broken)),
            _ => None,
        };
        self.measure_download(&event.guid, event.total_bytes.max(event.received_bytes) as u64, outcome);
    }

    fn measure_download(&self, guid: &str, bytes: u64, outcome: Option<Result<(), Loss>>) {
        self.update(|state| {
            let Downloads { limit, kept_bytes, transfers, .. } = &mut state.downloads;
            let live = transfers.iter().filter(|other| other.guid != guid && !matches!(other.outcome, Some(Err(_))));
            let others: u64 = live.map(|other| other.bytes).sum();
            let transfer = transfers.iter_mut().find(|transfer| transfer.guid == guid && transfer.outcome.is_none())?;
            transfer.bytes = transfer.bytes.max(bytes);
            transfer.outcome = outcome;
            if transfer.bytes > limit.unwrap_or_default().saturating_sub(*kept_bytes + others) {
                transfer.outcome = Some(Err(Loss::TooLarge));
                self.cancel_download(guid);
            }
            transfer.outcome.map(drop)
        });
    }

    pub fn cancel_download(&self, guid: &str) {
        let params =
            browser::CancelDownloadParams { guid: guid.to_owned(), browser_context_id: Some(self.context.clone()) };
        self.cdp.post("", params);
    }

    fn downloads_under_way(&self) -> Vec<String> {
        let transfers = &self.state.borrow().downloads.transfers;
        transfers.iter().filter(|transfer| transfer.outcome.is_none()).map(|transfer| transfer.guid.clone()).collect()
    }

    /// Holds downloads to the limit for as long as it is polled.
    pub async fn watch_downloads(self: Arc<Self>, folder: Arc<Profile>) {
        let mut state = self.state.subscribe();
        loop {
            let is_busy = |downloads: &Downloads| downloads.transfers.iter().any(|transfer| transfer.outcome.is_none());
            let _ = state.wait_for(|state| is_busy(&state.downloads)).await;
            tokio::time::sleep(MEASURING_PERIOD).await;
            for guid in self.downloads_under_way() {
                self.measure_download(&guid, folder.download_size(&guid), None);
            }
        }
    }
}

impl Page {
    /// With a limit in bytes, downloads are kept from now on. Without, they are refused.
    pub fn keep_downloads(&self, limit: Option<u64>) {
        if self.tracker.state.send_if_modified(|state| std::mem::replace(&mut state.downloads.limit, limit) != limit) {
            self.set_download_behaviour(limit.is_some());
        }
    }

    pub(super) fn set_download_behaviour(&self, keeps: bool) {
        use browser::SetDownloadBehaviorBehavior::{AllowAndName, Deny};
        let params = browser::SetDownloadBehaviorParams {
            behavior: if keeps { AllowAndName } else { Deny },
            browser_context_id: Some(self.context.clone()),
            download_path: keeps.then(|| self.folder.path().display().to_string()),
            events_enabled: Some(true),
        };
        self.cdp().post("", params);
    }

    pub fn has_downloads(&self) -> bool {
        let downloads = &self.tracker.state.borrow().downloads;
        downloads.announced > 0 || !downloads.transfers.is_empty()
    }

    /// Waits until the downloads that the page has set off have begun and ended.
    pub async fn downloads_ended(&self, deadline: Instant) {
        let mut state = self.tracker.state.subscribe();
        while Instant::now() < deadline {
            let expected = state.borrow_and_update().downloads.expected_until();
            let Some(until) = (!self.tracker.downloads_under_way().is_empty()).then_some(deadline).or(expected) else {
                return;
            };
            let _ = timeout_at(until.min(deadline), state.changed()).await;
        }
    }

    /// Those since the last call. Any that is still under way is given up.
    pub async fn take_downloads(&self) -> Result<Vec<Downloaded>, Failure> {
        let mut taken: Vec<_> = {
            let Downloads { asked, transfers, .. } = &self.tracker.state.borrow().downloads;
            let unanswered =
                |url: &String| Downloaded { name: url.clone(), url: url.clone(), content: Err(Loss::Unfinished) };
            asked.iter().skip(transfers.len()).map(unanswered).collect()
        };
        for transfer in self.forget_downloads() {
            let (folder, Transfer { guid, name, url, bytes, outcome }) = (self.folder.clone(), transfer);
            let content = tokio::task::spawn_blocking(move || {
                let outcome = outcome.unwrap_or(Err(Loss::Unfinished));
                let content = outcome.and_then(|()| folder.read_download(&guid, bytes).map_err(|_| Loss::Broken));
                folder.remove_download(&guid);
                content
            });
            taken.push(Downloaded { name, url, content: content.await.map_err(Failure::internal)?.map(Bytes::from) });
        }
        Ok(taken)
    }

    /// For a context that is about to go.
    pub fn discard_downloads(&self) {
        self.forget_downloads().iter().for_each(|transfer| self.folder.remove_download(&transfer.guid));
    }

    fn forget_downloads(&self) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        self.tracker.update(|state| {
            let downloads = &mut state.downloads;
            (transfers, downloads.announced, downloads.expected_until) =
                (std::mem::take(&mut downloads.transfers), 0, None);
            for transfer in &transfers {
                match transfer.outcome {
                    None => self.tracker.cancel_download(&transfer.guid),
                    Some(Ok(())) => downloads.kept_bytes += transfer.bytes,
                    Some(Err(_)) => {}
                }
            }
            downloads.asked.clear();
            None
        });
        transfers
    }
}
