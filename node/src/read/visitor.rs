//! Opens a visit's page, waits until it is at rest or the wait has ended, and makes sure that what was taken from it
//! is of the one document that the visit ended on.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use humantime::format_duration;
use paddock_proto::{PagePicture, Reason, VisitRecord, visit::Job};
use paddock_shared::{
    Failure,
    spec::{ValidRun, ValidVisit},
};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use super::{Document, Load, Product, document::not_a_page, in_page, load::CHATTER_TIME};
use crate::{
    browser::Context,
    page::{Page, World},
};

/// A text file that is still coming when the wait ends gets this long to reach the tab.
const HANDOVER_TIME: Duration = Duration::from_secs(2);
/// A read that has taken this long after its wait has ended is held up by a script.
const READING_TIME: Duration = Duration::from_secs(2);
/// The longest that a read's page loads unseen, since its lazy parts begin only when it is drawn.
const UNSEEN_TIME: Duration = Duration::from_secs(1);
/// For a page that replaces itself again and again after the wait has ended.
const MAX_LATE_TRIES: u32 = 3;

pub struct Visitor<'a> {
    pub run: &'a ValidRun,
    pub context: Arc<Context>,
    pub load: watch::Receiver<Load>,
    /// When the step's time ends.
    pub deadline: Instant,
    visit: ValidVisit,
    wait_ends: Instant,
    was_cut_short: AtomicBool,
}

#[derive(Deserialize)]
struct Popup {
    url: String,
}

impl<'a> Visitor<'a> {
    pub fn begin(
        run: &'a ValidRun,
        visit: ValidVisit,
        context: Arc<Context>,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let (news, load) = watch::channel(Load::new(context.page.tab_id()?, !visit.is_read()));
        let egress = context.egress.clone();
        context.page.begin_visit(move |event| {
            news.send_if_modified(|load| load.note(event).is_some());
            if event.method == "Page.windowOpen"
                && let Some(Popup { url }) = event.parse()
            {
                egress.change(|traffic| traffic.visit.blocked.add("POPUP", &url, "a read or a check has one tab"));
            }
        })?;
        let wait_ends = Instant::now() + run.longest_wait();
        Ok(Self { run, context, load, deadline, visit, wait_ends, was_cut_short: AtomicBool::new(false) })
    }

    pub fn page(&self) -> &Page {
        &self.context.page
    }

    pub fn document(&self) -> Option<Document> {
        self.context.egress.look(|traffic| traffic.visit.document.clone())
    }

    /// `take` gives nothing if its document went away under it, and is then called for the next.
    pub async fn visit<F>(&self, take: impl Fn(World) -> F) -> Result<Product, Failure>
    where
        F: Future<Output = Result<Option<Product>, Failure>>,
    {
        let visiting = async {
            // Nobody sees the frames of a page that is still loading, but a check measures them.
            if !self.visit.is_read() {
                self.page().put_in_front(true)?;
            }
            self.open().await?;
            let mut taking = std::pin::pin!(self.take_at_rest(take));
            tokio::select! {
                taken = &mut taking => return taken,
                () = self.needs_drawing() => self.page().put_in_front(true)?,
            }
            taking.await
        };
        tokio::select! {
            made = visiting => made,
            () = self.context.egress.wait_for(|traffic| traffic.visit.refusal.is_some()) => {
                Err(Failure::internal("the visit's refusal takes the place of this"))
            }
        }
    }

    /// Ends when a page that is still loading must be seen after all.
    async fn needs_drawing(&self) {
        let limit = UNSEEN_TIME.min(self.wait_ends.saturating_duration_since(Instant::now()) / 2);
        let _ = timeout(limit, self.load.clone().wait_for(|load| load.asks_to_be_drawn)).await;
    }

    async fn open(&self) -> Result<(), Failure> {
        let mut opening = std::pin::pin!(self.page().navigate(&self.run.url));
        let mut opened = timeout_at(self.wait_ends, &mut opening).await;
        if opened.is_err() && self.context.egress.look(|traffic| traffic.visit.is_receiving_file) {
            opened = timeout_at(self.wait_ends + HANDOVER_TIME, opening).await;
        }
        let wait = format_duration(self.run.longest_wait());
        let silence = |_| Failure::new(Reason::NavigationFailed, format!("{} did not answer in {wait}", self.run.url));
        opened.map_err(silence)?.map_err(|failure| match self.document() {
            // The browser has looked at it, and would not show it.
            Some(document) if document.media_type.is_empty() => not_a_page("a download", ""),
            _ => failure,
        })
    }

    async fn take_at_rest<F>(&self, take: impl Fn(World) -> F) -> Result<Product, Failure>
    where
        F: Future<Output = Result<Option<Product>, Failure>>,
    {
        let (page, mut late_tries) = (self.page(), 0);
        while late_tries < MAX_LATE_TRIES {
            let is_late = Instant::now() >= self.wait_ends
                || timeout_at(self.wait_ends, self.rest()).await.ok().transpose()?.is_none();
            self.was_cut_short.store(is_late, Ordering::Relaxed);
            if is_late {
                late_tries += 1;
                page.halt().await?;
            }
            let top = page.top_world().await?;
            let limit = self.wait_ends.max(Instant::now()) + READING_TIME;
            let taken = match self.visit.is_read() && !is_late {
                true => timeout_at(limit, take(top.clone())).await.unwrap_or(Ok(None))?,
                false => take(top.clone()).await?,
            };
            if let Some(product) = taken
                && page.top_world().await? == top
                && (is_late || !page.is_leaving())
            {
                return Ok(product);
            }
        }
        Err(Failure::new(Reason::NavigationFailed, "the page keeps replacing itself, so there is no one page to use"))
    }

    /// Ends when the page has nothing more under way that could change what it shows.
    async fn rest(&self) -> Result<(), Failure> {
        let (page, mut load) = (self.page(), self.load.clone());
        let wants_all_pictures = matches!(self.visit.job, Job::Read(job) if job.picture() == PagePicture::Full);
        loop {
            page.arrived().await;
            let (busy_until, activity, parsed) = {
                let load = load.borrow_and_update();
                (load.busy_until(), load.activity, load.parsed)
            };
            let (Some(busy_until), Some(parsed)) = (busy_until, parsed) else {
                let _ = load.changed().await;
                continue;
            };
            if busy_until > Instant::now() {
                let _ = timeout_at(busy_until, load.changed()).await;
                continue;
            }
            let top = page.top_world().await?;
            page.put_in_front(true)?;
            let args = json!([wants_all_pictures, self.visit.is_read()]);
            let be_drawn = || page.call::<bool>(&top, in_page!("beDrawn", "js/rest.js"), args.clone());
            // Being drawn may set more off, as it does for a part that waits to be seen.
            let mut drawn = be_drawn().await?;
            if !matches!(timeout_at(parsed + CHATTER_TIME, page.await_put_off_work(&top)).await, Ok(Ok(false))) {
                drawn = be_drawn().await?;
            }
            if drawn == Some(true) && load.borrow().activity == activity && !page.is_leaving() {
                return Ok(());
            }
        }
    }

    /// Closes the way out, and only then judges the visit: a move that was refused at any time voids its product.
    pub fn end(self, made: Result<Product, Failure>) -> (VisitRecord, Result<Product, Failure>) {
        let (egress, final_url) = (&self.context.egress, self.page().url());
        egress.close();
        // A script can change the address with no request.
        if let Some(url) = final_url.parse::<url::Url>().ok().filter(url::Url::has_host) {
            let _ = egress.check_page(&url);
        }
        let seen = egress.change(|traffic| std::mem::take(&mut traffic.visit));
        let mut record = VisitRecord {
            held_back: seen.held_back.first,
            held_back_count: seen.held_back.count,
            blocked: seen.blocked.first,
            blocked_count: seen.blocked.count,
            ..VisitRecord::default()
        };
        let made = match seen.refusal {
            Some((url, mut refusal)) => {
                if url != self.run.url {
                    refusal.message = format!("the page moved to {url}: {refusal}");
                }
                if refusal.reason != Reason::NavigationFailed {
                    record.refused_url = url.into();
                }
                Err(refusal)
            }
            None => made,
        };
        let is_of_document = |failure: &Failure| failure.reason == Reason::NotAPage;
        if let Some(document) = seen.document.filter(|_| made.as_ref().err().is_none_or(is_of_document)) {
            (record.http_status, record.content_type) = (document.status.into(), document.media_type);
            record.still_loading = document.text_file.is_some_and(|file| file.is_unfinished);
        }
        if made.is_ok() {
            record.final_url = final_url;
            record.still_loading |= self.was_cut_short.into_inner();
        }
        (record, made)
    }
}
