//! The page checks' report, for a run's page and for a scan's.

use askama::Template;
use paddock_proto::{CheckReport, Finding, Word};
use paddock_shared::findings;

use super::words;

#[derive(Template)]
#[template(path = "checks.html")]
pub struct ChecksView<'a> {
    pub report: &'a CheckReport,
}

impl ChecksView<'_> {
    /// A fix that all of a rule's places share is said once.
    fn has_one_fix(&self, of_rule: &[&Finding]) -> bool {
        of_rule.iter().all(|finding| finding.fix == of_rule[0].fix)
    }

    fn places(&self, of_rule: &[&Finding]) -> String {
        findings::counted(findings::count(of_rule.iter().copied()), "place")
    }
}
