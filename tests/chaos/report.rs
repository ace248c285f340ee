//! What the command prints.

use std::collections::BTreeMap;

use paddock_proto::{RunStatus, Word};

use crate::judge::{Case, Check};

const STATUSES: [RunStatus; 4] = [RunStatus::Passed, RunStatus::Unknown, RunStatus::Failed, RunStatus::Error];
/// Of the runs that speak against one promise.
const MAX_SHOWN: usize = 20;

pub fn print_outcomes(cases: &[Case], is_verbose: bool) {
    if is_verbose {
        println!();
        cases.iter().for_each(|case| println!("{case}"));
    }
    print_table(cases, "fault", |case| case.run.fault.to_string());
    print_table(cases, "moment", |case| case.held_at().map_or("random", |point| point.boundary).to_owned());
    println!();
}

/// The faulted runs, in a row for each name.
fn print_table(cases: &[Case], heading: &str, name_of: impl Fn(&Case) -> String) {
    let mut rows: BTreeMap<String, Vec<&Case>> = BTreeMap::new();
    for case in cases.iter().filter(|case| case.run.hit.is_some()) {
        rows.entry(name_of(case)).or_default().push(case);
    }
    let statuses: String = STATUSES.iter().map(|status| format!("{:>9}", status.word())).collect();
    println!("\n{heading:<20}{:>9}{statuses}{:>9}{:>9}", "runs", "other", "charges");
    for (name, row) in rows {
        let counts = STATUSES.map(|status| row.iter().filter(|case| case.status() == Some(status)).count());
        let other = row.len() - counts.iter().sum::<usize>();
        let charges: usize = row.iter().map(|case| case.received.charges).sum();
        let counts: String = counts.iter().map(|count| format!("{count:>9}")).collect();
        println!("{name:<20}{:>9}{counts}{other:>9}{charges:>9}", row.len());
    }
}

pub fn print_checks(checks: &[Check]) {
    for Check { promise, holds, against } in checks {
        println!("{} {promise}", if *holds { "ok    " } else { "FAILED" });
        against.iter().take(MAX_SHOWN).for_each(|line| println!("         {line}"));
        if against.len() > MAX_SHOWN {
            println!("         and {} more", against.len() - MAX_SHOWN);
        }
    }
    let passed = checks.iter().filter(|check| check.holds).count();
    println!("\n{passed} passed, {} failed", checks.len() - passed);
}
