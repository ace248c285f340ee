//! The public scan: the page checks for strangers, within limits that hold across coordinators. A stranger is told
//! about the page and nothing about the farm.

use std::{
    net::{IpAddr, SocketAddr},
    time::{Duration, SystemTime},
};

use axum::http::HeaderMap;
use ipnet::IpNet;
use paddock_proto::{CheckJob, CheckPageResponse, PageRequest, Reason, Run, RunStatus, visit::Job};
use paddock_shared::{
    Failure, address::destination, failure::status_of, guard::parse_range, random_id, spec::ValidRun,
};

use crate::{Farm, auth::Scope, directory::DEFAULT, pages::visit_spec, state::ScanLimit};

/// Scans are this organisation's runs. No real one can have the name.
pub const SCAN_ORGANISATION: &str = "_scan";
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Public scan")]
pub struct ScanOptions {
    /// Lets anyone run the page checks, with no key
    #[arg(long)]
    pub public_scan: bool,
    /// For each IP address, or each /64 in IPv6
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub scans_an_hour: u32,
    /// For each IP address, or each /64 in IPv6
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub scans_a_day: u32,
    /// For everyone together
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    pub all_scans_a_day: u32,
    /// A proxy in front of the coordinator, whose X-Forwarded-For names the caller
    #[arg(long, value_name = "CIDR", value_parser = parse_range)]
    pub trusted_proxy: Vec<IpNet>,
    /// Lets scans use the --allow-private exceptions, which opens those addresses to anyone
    #[arg(long, requires = "public_scan")]
    pub scan_private: bool,
}

/// Who asks for a scan: the connection's other end, and its `X-Forwarded-For` headers in order.
pub struct Stranger<'a> {
    peer: IpAddr,
    forwarded_for: Vec<&'a str>,
}

impl<'a> Stranger<'a> {
    pub fn new(peer: Option<SocketAddr>, headers: &'a HeaderMap) -> Result<Self, Failure> {
        let peer = peer.ok_or_else(|| Failure::internal("the caller's address is not known"))?.ip();
        // A value that is not text must still stop the walk along the list.
        let values = headers.get_all("x-forwarded-for").iter().map(|value| value.to_str().unwrap_or_default());
        Ok(Self { peer, forwarded_for: values.collect() })
    }

    /// The addresses that count as this one caller. Each proxy adds its own peer at the end, so the list is believed
    /// from its end for as long as a trusted proxy vouches for it.
    fn network(&self, proxies: &[IpNet]) -> IpNet {
        let mut address = self.peer.to_canonical();
        for hop in self.forwarded_for.iter().flat_map(|header| header.split(',')).rev().map(str::trim) {
            let parsed = hop.trim_matches(['[', ']']).parse().or_else(|_| hop.parse().map(|hop: SocketAddr| hop.ip()));
            match parsed {
                Ok(hop) if proxies.iter().any(|proxy| proxy.contains(&address)) => address = hop.to_canonical(),
                _ => break,
            }
        }
        let address = destination(address);
        IpNet::new_assert(address, if address.is_ipv4() { 32 } else { 64 }).trunc()
    }
}

impl Farm {
    pub async fn scan_page(&self, stranger: &Stranger<'_>, url: String) -> Result<CheckPageResponse, Failure> {
        let options = self.scan_options()?;
        let job = CheckJob { is_scan: true, public_addresses_only: !options.scan_private };
        let spec =
            visit_spec(PageRequest { url, sites: vec!["*".to_owned()], ..PageRequest::default() }, Job::Check(job));
        // What is refused by its spelling alone costs nothing. A name is looked up only for a scan that has been counted.
        let valid = ValidRun::new(spec.clone(), &self.policy.ceilings)?;
        self.count_scan(options, stranger).await?;
        if job.public_addresses_only {
            self.guard.for_strangers().route(&valid.url).await?;
        }
        let scope = Scope { organisation: SCAN_ORGANISATION.to_owned(), project: DEFAULT.to_owned(), is_fork: false };
        let admitted = self.admit(scope, "the public scan", String::new(), spec).await.map_err(for_strangers)?;
        self.scan(&admitted.id).await
    }

    /// Waits for the scan to end.
    pub async fn scan(&self, id: &str) -> Result<CheckPageResponse, Failure> {
        self.scan_options()?;
        let found = self.stored_run(id).await.map_err(for_strangers)?.and_then(|stored| stored.run);
        if found.is_none_or(|run| run.organisation != SCAN_ORGANISATION) {
            return Err(Failure::new(Reason::NotFound, "there is no scan with this id"));
        }
        let checked = self.checked(id).await.map_err(for_strangers)?;
        let Run { id, status, reason, mut message, url, create_time, end_time, .. } = checked.run.unwrap_or_default();
        if status == RunStatus::Error as i32 {
            message = FAULT.to_owned();
        }
        let run =
            Run { id, status, reason, message, url, create_time, end_time, safe_to_retry: true, ..Run::default() };
        Ok(CheckPageResponse { run: Some(run), ..checked })
    }

    pub fn scan_options(&self) -> Result<&ScanOptions, Failure> {
        let off = || {
            Failure::new(
                Reason::PermissionDenied,
                "the public scan is off; the operator turns it on with --public-scan",
            )
        };
        Some(&self.policy.scan).filter(|options| options.public_scan).ok_or_else(off)
    }

    async fn count_scan(&self, options: &ScanOptions, stranger: &Stranger<'_>) -> Result<(), Failure> {
        // Redis holds no stranger's address.
        let caller =
            self.vault.fingerprint(&[b"scan", stranger.network(&options.trusted_proxy).to_string().as_bytes()]);
        let limits = [
            (caller.as_str(), options.scans_an_hour, HOUR, "an hour from one address"),
            (caller.as_str(), options.scans_a_day, DAY, "a day from one address"),
            ("all", options.all_scans_a_day, DAY, "a day from everyone together"),
        ];
        let windows = limits.map(|(of, most, window, _)| ScanLimit { of, most, window_ms: window.as_millis() as u64 });
        let Some(full) = self.state.count_scan(&random_id(), &windows).await.map_err(for_strangers)? else {
            return Ok(());
        };
        let ((_, most, _, words), wait) = (limits[full.limit], Duration::from_secs(full.wait_ms.div_ceil(1000)));
        let (how_long, when) =
            (humantime::format_duration(wait), humantime::format_rfc3339_seconds(SystemTime::now() + wait));
        let message = format!("the limit is {most} scans {words}; come back in {how_long}, at {when}");
        Err(Failure { retry_after: Some(wait), ..Failure::new(Reason::ScanLimit, message) })
    }
}

const FAULT: &str = "the farm could not make the scan; try again later";

/// The farm's own faults name its hosts and paths.
fn for_strangers(failure: Failure) -> Failure {
    if status_of(failure.reason) != RunStatus::Error {
        return failure;
    }
    tracing::warn!(%failure, "a scan failed");
    Failure::new(failure.reason, FAULT)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_caller_is_its_address_or_its_slash_64_and_only_named_proxies_are_believed() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, headers, caller) in [
            ("192.0.2.1", &["198.51.100.1"][..], "192.0.2.1/32"),
            ("::ffff:192.0.2.1", &[], "192.0.2.1/32"),
            ("2002:c000:201:7::1", &[], "192.0.2.1/32"),
            ("2001:db8:1:2:3:4:5:6", &[], "2001:db8:1:2::/64"),
            ("::ffff:10.0.0.1", &["198.51.100.9, 192.0.2.1:4000", "10.0.0.2"], "192.0.2.1/32"),
            ("10.0.0.1", &["[2001:db8::1]:4000"], "2001:db8::/64"),
            ("10.0.0.1", &["198.51.100.9, unknown"], "10.0.0.1/32"),
            ("2002:a00:1::1", &["198.51.100.9"], "10.0.0.1/32"),
        ] {
            let stranger = super::Stranger { peer: peer.parse().unwrap(), forwarded_for: headers.to_vec() };
            assert_eq!(stranger.network(&proxies).to_string(), caller, "{peer} {headers:?}");
        }
    }
}
