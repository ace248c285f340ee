//! A visit: one read-only load of a page, for a page read or for the page checks. It is a run of one step, whose
//! product is stored as the run's files. If the page moves where it may not, there is no product at all.

mod content;
mod document;
mod load;
mod visitor;

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use bytes::Bytes;
use paddock_proto::{
    CheckReport, Reason, RequestFate, RequestRecord, RunSpec, StepRecord, StoreStepsRequest, VisitRecord, Withheld,
    json, visit::Job,
};
use paddock_shared::{
    Failure,
    budget::to_proto,
    failure::status_of,
    spec::{ValidRun, ValidVisit},
    text::clip,
};
use tokio::time::Instant;

pub use self::{
    document::{Document, TextFile, not_a_page},
    load::{Load, Message, Request},
    visitor::Visitor,
};
use crate::{
    browser::Context,
    checks::{self, CookieValues},
    link::Link,
    run::{Entries, Interrupts, Slot},
};

const MAX_RECORDED_REQUESTS: usize = 50;
const MAX_ADDRESS_CHARS: usize = 8192;
const MAX_LISTED_CHARS: usize = 500;

/// Makes the source of a function that runs `$call` among the declarations of some files in a `js/` folder.
macro_rules! in_page {
    ($call:literal, $($file:literal),+) => {
        concat!("function (...args) {\n", $(include_str!($file),)+ "\nreturn ", $call, "(...args) }")
    };
}
pub(crate) use in_page;

/// What a visit has made of its page.
#[derive(Default)]
pub struct Product {
    pub record: VisitRecord,
    pub text: Option<String>,
    pub picture: Option<Bytes>,
    pub report: Option<CheckReport>,
}

/// `numbers` are the attempt's and its record's.
pub async fn carry_out(
    run: &ValidRun,
    visit: ValidVisit,
    context: Arc<Context>,
    link: Arc<Link>,
    interrupts: Interrupts,
    (attempt, number): (u32, u32),
) -> Result<(), Failure> {
    let axe = if visit.is_read() { "" } else { interrupts.within_a_step(checks::engine()).await? };
    let (started, start_time, deadline) = (Instant::now(), SystemTime::now(), interrupts.step_deadline());
    context.egress.open(run, interrupts.lease.clone(), Arc::new(Entries::new(Slot::new(link.clone()))), link.clone());
    let visitor = Visitor::begin(run, visit, context, deadline)?;
    let work = async {
        match visit.job {
            Job::Read(job) => visitor.visit(|top| content::read(&visitor, top, job)).await,
            Job::Check(_) => checks::check(&visitor, axe).await,
        }
    };
    let made = interrupts.guard(deadline, work).await;
    let cookie_values = if visit.is_read() { Some(CookieValues::default()) } else { CookieValues::of(&visitor).await };
    let cookie_values = cookie_values.ok_or_else(|| Failure::new(Reason::NodeLost, "the browser stopped answering"))?;
    let (record, made) = visitor.end(made);
    drop(interrupts);
    if let Some(lost) = made.as_ref().err().filter(|failure| failure.reason == Reason::NodeLost) {
        return Err(lost.clone());
    }
    let (mut product, mut failure) = match made {
        Ok(product) => (product, None),
        Err(failure) => (Product::default(), Some(failure)),
    };
    let VisitRecord { title, text_cut, part_bytes, picture_cut, .. } = product.record;
    product.record = VisitRecord { title, text_cut, part_bytes, picture_cut, ..record };
    let clean = |text: &str| cookie_values.hide(&link.redactor().redact(text));
    failure.iter_mut().for_each(|failure| failure.message = clean(&failure.message));
    let (record, files) = product.into_files(attempt, visit.is_read(), clean);

    let reason = failure.as_ref().map_or(Reason::Unspecified, |failure| failure.reason);
    let step = StepRecord {
        number,
        step: 1,
        attempt,
        action: format!("{} {}", if visit.is_read() { "read" } else { "check" }, run.url),
        status: status_of(reason).into(),
        reason: reason.into(),
        why: failure.as_ref().map_or_else(|| format!("the site answered {}", record.http_status), Failure::to_string),
        url: record.final_url.clone(),
        start_time: Some(start_time.into()),
        duration: to_proto(started.elapsed()),
        after: record.picture_file.clone(),
        requests: request_records(&record),
        settings: (number == 1).then(|| RunSpec::clone(&run.spec)),
        visit: Some(record),
        ..StepRecord::default()
    };
    link.store(StoreStepsRequest { records: vec![step], files, ..StoreStepsRequest::default() }).await?;
    failure.map_or(Ok(()), Err)
}

impl Product {
    /// Every text passes `clean` before it is cut, but for what a read was asked for: its browser began empty, so the
    /// page shows it only what it shows anybody.
    fn into_files(
        self,
        attempt: u32,
        is_read: bool,
        clean: impl Fn(&str) -> String,
    ) -> (VisitRecord, BTreeMap<String, Bytes>) {
        let Self { mut record, text, picture, report } = self;
        let of_page = |text: &str| if is_read { text.to_owned() } else { clean(text) };
        record.title = clip(&of_page(&record.title), MAX_LISTED_CHARS);
        record.final_url = clip(&of_page(&record.final_url), MAX_ADDRESS_CHARS);
        record.refused_url = clip(&clean(&record.refused_url), MAX_ADDRESS_CHARS);
        let listed = record.held_back.iter_mut().chain(&mut record.blocked);
        let listed = listed.flat_map(|request| [&mut request.method, &mut request.url, &mut request.why]);
        for text in listed.chain([&mut record.content_type]) {
            *text = clip(&clean(text), MAX_LISTED_CHARS);
        }
        let report = report.map(|report| json::encode(&checks::cleaned(report, &clean)));
        let mut files = BTreeMap::new();
        for (name, ending, content) in [
            (&mut record.text_file, "md", text.map(Bytes::from)),
            (&mut record.picture_file, "jpg", picture),
            (&mut record.report_file, "json", report.map(Bytes::from)),
        ] {
            if let Some(content) = content {
                *name = format!("{attempt}-{}.{ending}", files.len() + 1);
                files.insert(name.clone(), content);
            }
        }
        (record, files)
    }
}

/// What was withheld, in the form that every step's record has.
fn request_records(visit: &VisitRecord) -> Vec<RequestRecord> {
    let held_back = visit.held_back.iter().map(|request| (request, RequestFate::Stopped));
    let all = held_back.chain(visit.blocked.iter().map(|request| (request, RequestFate::Refused)));
    let record = |(request, fate): (&Withheld, RequestFate)| {
        let Withheld { method, url, why } = request.clone();
        RequestRecord { method, url, status: 0, fate: fate.into(), detail: why }
    };
    all.take(MAX_RECORDED_REQUESTS).map(record).collect()
}
