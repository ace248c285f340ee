//! What a run's proxy has seen, as plain data.

use std::collections::{BTreeSet, HashMap, VecDeque};

use paddock_proto::{RequestFate, RequestRecord};
use paddock_shared::{
    Failure,
    sites::{SiteRules, site_of},
};
use url::Url;

use super::{
    gate::{Gate, Outcome, Sighting, Tallied, WriteId},
    replies::Replies,
    visit::VisitTraffic,
};

/// For each step's record. Writes push reads out.
const MAX_LOGGED: usize = 50;
const MAX_SIGHTINGS: usize = 256;
/// Of those whose storage is saved with a session.
const MAX_ORIGINS: usize = 50;
const MAX_COUNTED_ADDRESSES: usize = 2000;

/// What has gone out under the open entry.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wire {
    pub writes: Vec<Tallied>,
    /// Writes to the run's own hosts that the gate kept back.
    pub stopped: u32,
    /// Background writes to the run's own hosts. A page could commit by a beacon.
    pub background: u32,
    /// No proxy can tell whether a GET or a WebSocket frame writes.
    pub reads: u32,
    pub reads_answered: u32,
    pub sent_on_web_socket: bool,
}

impl Wire {
    pub fn is_silent(&self) -> bool {
        self.writes.iter().all(|write| write.outcome == Outcome::NotSent) && self.reads == 0 && !self.sent_on_web_socket
    }

    pub fn has(&self, test: impl Fn(Outcome) -> bool) -> bool {
        self.writes.iter().any(|write| test(write.outcome))
    }
}

#[derive(Default)]
pub struct Traffic {
    pub gate: Gate,
    pub replies: Replies,
    /// Its `writes` are kept by the gate.
    pub wire: Wire,
    /// Writes that have reached the proxy and not yet the gate.
    pub arriving: u32,
    /// The newest top-level document that was asked for.
    pub page: Option<Url>,
    /// Of every top-level document so far.
    pub origins: BTreeSet<String>,
    /// Why the proxy answered for that document in the site's place.
    pub page_failure: Option<Failure>,
    /// The sites of the page and the frame that got the input.
    pub input_sites: Vec<String>,
    pub has_new_document: bool,
    /// An own write was held back because the run is read-only.
    pub held_own_write: bool,
    pub claim_failure: Option<Failure>,
    pub serves_blank_pages: bool,
    pub visit: VisitTraffic,
    sightings: VecDeque<(String, Url, Sighting)>,
    times_read: HashMap<String, u32>,
    log: Vec<(Option<WriteId>, RequestRecord)>,
}

impl Traffic {
    pub fn wire(&self) -> Wire {
        Wire { writes: self.gate.tally(), ..self.wire.clone() }
    }

    /// The open entry is settled: what goes out from now on belongs to the next.
    pub fn close_tally(&mut self) {
        self.gate.close_tally();
        self.wire = Wire::default();
    }

    pub fn enter(&mut self, page: Url) {
        if self.origins.len() < MAX_ORIGINS && page.has_host() {
            self.origins.insert(page.origin().ascii_serialization());
        }
        (self.page, self.page_failure) = (Some(page), None);
    }

    pub fn is_own_host(&self, url: &Url, rules: &SiteRules) -> bool {
        rules.lists(url)
            || self
                .page
                .iter()
                .map(site_of)
                .chain(self.input_sites.iter().map(String::as_str))
                .any(|site| site == site_of(url))
    }

    pub fn sight(&mut self, method: &str, url: Url, sighting: Sighting) {
        if self.sightings.len() == MAX_SIGHTINGS {
            self.sightings.pop_front();
        }
        self.sightings.push_back((method.to_owned(), url, sighting));
    }

    pub fn take_sighting(&mut self, method: &str, url: &Url) -> Option<Sighting> {
        let index = self.sightings.iter().position(|seen| seen.0 == method && seen.1 == *url)?;
        self.sightings.remove(index).map(|(_, _, sighting)| sighting)
    }

    pub fn forget_sightings(&mut self) {
        self.sightings.clear();
    }

    /// Says whether the read counts as traffic of a committing input. One that the page keeps making does not.
    pub fn begin_read(&mut self, url: &Url) -> bool {
        if self.gate.is_committing() {
            let counts =
                self.times_read.get(url.as_str()).is_none_or(|times| *times < 2) || self.page.as_ref() == Some(url);
            self.wire.reads += u32::from(counts);
            return counts;
        }
        if self.times_read.len() >= MAX_COUNTED_ADDRESSES {
            self.times_read.clear();
        }
        *self.times_read.entry(url.to_string()).or_default() += 1;
        false
    }

    pub fn forget_reads(&mut self) {
        self.times_read.clear();
    }

    /// With `write`, this replaces what was logged for it before.
    pub fn log(
        &mut self,
        write: Option<WriteId>,
        method: &str,
        url: &Url,
        fate: RequestFate,
        status: u16,
        detail: &str,
    ) {
        let record = RequestRecord {
            method: method.to_owned(),
            url: url.to_string(),
            status: status.into(),
            fate: fate.into(),
            detail: detail.to_owned(),
        };
        let same = self.log.iter().position(|(id, _)| write.is_some() && *id == write);
        let is_full = self.log.len() >= MAX_LOGGED;
        match same.or_else(|| self.log.iter().rposition(|(id, _)| is_full && write.is_some() && id.is_none())) {
            Some(index) => self.log[index] = (write, record),
            None if !is_full => self.log.push((write, record)),
            None => {}
        }
    }

    pub fn take_log(&mut self) -> Vec<RequestRecord> {
        self.log.drain(..).map(|(_, record)| record).collect()
    }
}
