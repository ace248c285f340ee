//! The address guard. A name is resolved once, every answer is checked, and only checked addresses are returned.

use std::{
    collections::HashSet,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::{Arc, Mutex},
};

use ipnet::IpNet;
use paddock_proto::Reason;
use url::{Host, Url};

use crate::{
    Failure,
    address::{AddressClass, classify, destination},
    lock,
    sites::host_of,
};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const LOCAL_ENDINGS: [&str; 6] = [".localhost", ".local", ".internal", ".lan", ".home.arpa", ".localdomain"];

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Network policy")]
pub struct GuardOptions {
    /// An exception to the address guard: a range, an address, or `localhost`. Plain http, any port, IP literals
    /// and local names work there. Metadata addresses and the farm's own ports stay closed
    #[arg(long, value_name = "CIDR", value_parser = parse_exception)]
    pub allow_private: Vec<Exception>,
    /// A fixed address for a name, still subject to the guard
    #[arg(long, value_name = "HOST=IP", value_parser = parse_fixed_name)]
    pub resolve: Vec<(String, IpAddr)>,
}

#[derive(Debug, Clone)]
pub struct Exception(Vec<IpNet>);

pub fn parse_exception(text: &str) -> Result<Exception, String> {
    if text == "localhost" {
        return Ok(Exception(LOOPBACK.map(IpNet::from).into()));
    }
    parse_range(text).map(|range| Exception(vec![range])).map_err(|fix| format!("{fix}, or `localhost`"))
}

/// An address stands for itself alone.
pub fn parse_range(text: &str) -> Result<IpNet, &'static str> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| "write a range such as 10.0.0.0/8")
}

fn parse_fixed_name(text: &str) -> Result<(String, IpAddr), String> {
    let parsed = text.split_once('=').and_then(|(host, address)| {
        let host = Host::parse(host.trim_end_matches('.')).ok()?;
        Some((host.to_string(), address.trim_matches(['[', ']']).parse().ok()?))
    });
    parsed.ok_or_else(|| "write a name and an address, such as shop.test=127.0.0.1".into())
}

/// How a URL may be reached.
#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// Dial one of these, and nothing else.
    Direct(Vec<SocketAddr>),
    /// A public http address, which opens as https instead.
    UpgradeToHttps,
}

#[derive(Debug, Clone, Default)]
pub struct Guard {
    options: Arc<GuardOptions>,
    own: Arc<Mutex<HashSet<SocketAddr>>>,
    /// Its refusals say nothing of the operator's network.
    is_for_strangers: bool,
}

impl Guard {
    pub fn new(options: GuardOptions) -> Self {
        Self { options: Arc::new(options), own: Arc::default(), is_for_strangers: false }
    }

    /// The same guard without the operator's exceptions, for the public scan.
    pub fn for_strangers(&self) -> Self {
        let options = GuardOptions { allow_private: Vec::new(), ..GuardOptions::clone(&self.options) };
        Self { options: Arc::new(options), is_for_strangers: true, ..self.clone() }
    }

    /// Closes one of the farm's own ports to pages, whatever the exceptions.
    pub fn protect(&self, address: SocketAddr) {
        lock(&self.own).insert(address);
    }

    /// For a port that the farm has given back.
    pub fn unprotect(&self, address: SocketAddr) {
        lock(&self.own).remove(&address);
    }

    /// Fails with `ADDRESS_REFUSED`, or with `NAVIGATION_FAILED` if the name has no address.
    pub async fn route(&self, url: &Url) -> Result<Route, Failure> {
        let system = |name: String| async move {
            Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
        };
        self.route_by(url, system).await.map_err(|failure| match self.is_for_strangers {
            // A stranger must not learn which private names exist.
            true => Failure::new(
                Reason::AddressRefused,
                format!("{} is not a public site's name on the usual port", url.authority()),
            ),
            false => failure,
        })
    }

    /// `resolver` is asked once at most, so a name that changes its answer gains nothing.
    async fn route_by<F: Future<Output = io::Result<Vec<IpAddr>>>>(
        &self,
        url: &Url,
        resolver: impl FnOnce(String) -> F,
    ) -> Result<Route, Failure> {
        let addresses = match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            // `127.0.0.1..` is a name to a URL's parser, and without its dots an address to the resolver.
            Some(Host::Domain(name)) if name.contains("..") => {
                return Err(Failure::new(
                    Reason::AddressRefused,
                    format!("{name} is not a host name; remove the extra dot"),
                ));
            }
            _ => self.look_up(host_of(url), resolver).await?,
        };
        self.judge(url, &addresses)
    }

    /// For a name that only an upstream proxy can resolve. It is held to the rules for a public site.
    pub fn route_unresolved(&self, url: &Url) -> Result<Route, Failure> {
        Ok(if public_upgrades(url, "CIDR")? { Route::UpgradeToHttps } else { Route::Direct(Vec::new()) })
    }

    async fn look_up<F: Future<Output = io::Result<Vec<IpAddr>>>>(
        &self,
        name: &str,
        resolver: impl FnOnce(String) -> F,
    ) -> Result<Vec<IpAddr>, Failure> {
        let fixed = self.options.resolve.iter().filter(|(host, _)| host == name);
        let fixed: Vec<IpAddr> = fixed.map(|(_, address)| *address).collect();
        if !fixed.is_empty() {
            return Ok(fixed);
        }
        if name == "localhost" || name.ends_with(".localhost") {
            let open: Vec<IpAddr> = LOOPBACK.into_iter().filter(|address| self.is_excepted(*address)).collect();
            return if open.is_empty() {
                Err(refusal(format!("{name} is a loopback address"), "localhost"))
            } else {
                Ok(open)
            };
        }
        if is_local_name(name) && self.options.allow_private.is_empty() {
            return Err(refusal(format!("{name} is a local name"), "CIDR"));
        }
        let found = resolver(name.to_owned()).await;
        found.map_err(|error| Failure::new(Reason::NavigationFailed, format!("{name} has no address: {error}")))
    }

    /// The pure part: whether `url` may be reached at all of `addresses`.
    pub fn judge(&self, url: &Url, addresses: &[IpAddr]) -> Result<Route, Failure> {
        let (host, port) = (host_of(url), url.port_or_known_default().unwrap_or_default());
        let is_literal = url.domain().is_none();
        let mut upgrade = false;
        for &address in addresses {
            let subject = if is_literal { format!("{host} is") } else { format!("{host} is {address},") };
            let never =
                |what| Err(Failure::new(Reason::AddressRefused, format!("{subject} {what}; no setting opens it")));
            let flag = IpNet::from(destination(address)).to_string();
            match classify(address) {
                AddressClass::Metadata => return never("a cloud metadata address".to_owned()),
                _ if self.is_own(address, port) => return never(format!("the farm's own address at port {port}")),
                _ if self.is_excepted(address) => {}
                AddressClass::Special(kind) => return Err(refusal(format!("{subject} a {kind} address"), &flag)),
                AddressClass::Public if is_literal => {
                    return Err(refusal(format!("{subject} an IP address, not a name"), &flag));
                }
                AddressClass::Public => upgrade |= public_upgrades(url, &flag)?,
            }
        }
        let checked = addresses.iter().map(|address| SocketAddr::new(*address, port)).collect();
        Ok(if upgrade { Route::UpgradeToHttps } else { Route::Direct(checked) })
    }

    fn is_excepted(&self, address: IpAddr) -> bool {
        self.options
            .allow_private
            .iter()
            .flat_map(|exception| &exception.0)
            .any(|range| range.contains(&destination(address)))
    }

    fn is_own(&self, address: IpAddr, port: u16) -> bool {
        let address = destination(address);
        // Binding sends nothing, and works only for this machine's addresses.
        let is_this_machine = || UdpSocket::bind((address, 0)).is_ok();
        lock(&self.own).iter().filter(|own| own.port() == port).any(|own| {
            own.ip() == address || address.is_unspecified() || (own.ip().is_unspecified() && is_this_machine())
        })
    }
}

/// Whether the address of a public site must open as https instead.
fn public_upgrades(url: &Url, exception: &str) -> Result<bool, Failure> {
    let host = host_of(url);
    match (url.scheme(), url.port()) {
        _ if is_local_name(host) => Err(refusal(format!("{host} is a local name"), exception)),
        ("https", None) => Ok(false),
        ("http", None) => Ok(true),
        _ => Err(refusal(format!("{host} is public, and only its https port 443 is open"), exception)),
    }
}

fn is_local_name(name: &str) -> bool {
    !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn refusal(cause: String, exception: &str) -> Failure {
    Failure::new(Reason::AddressRefused, format!("{cause}; the operator can open it with --allow-private {exception}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(exceptions: &[&str]) -> Guard {
        let allow_private = exceptions.iter().map(|text| parse_exception(text).unwrap()).collect();
        Guard::new(GuardOptions { allow_private, resolve: Vec::new() })
    }

    fn judge(guard: &Guard, url: &str, addresses: &[&str]) -> Result<Route, Failure> {
        guard.judge(&url.parse().unwrap(), &addresses.iter().map(|a| a.parse().unwrap()).collect::<Vec<_>>())
    }

    #[test]
    fn one_private_answer_refuses_the_name() {
        let refused = judge(&guard(&[]), "https://shop.example.com/", &["93.184.216.34", "10.0.0.7"]).unwrap_err();
        assert!(refused.message.ends_with("--allow-private 10.0.0.7/32"), "{refused}");
    }

    #[test]
    fn no_exception_opens_metadata_or_the_farms_own_ports() {
        let open = guard(&["0.0.0.0/0", "::/0"]);
        open.protect("127.0.0.1:7400".parse().unwrap());
        for address in ["169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254", "100.100.100.200"] {
            assert!(judge(&open, "http://a.example.com/", &[address]).is_err(), "{address}");
        }
        for address in ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"] {
            assert!(judge(&open, "http://a.example.com:7400/", &[address]).is_err(), "{address}");
        }
        assert!(judge(&open, "http://a.example.com:7401/", &["127.0.0.1"]).is_ok());
    }

    #[test]
    fn a_public_site_is_reached_by_name_over_https_only() {
        let (closed, public) = (guard(&[]), ["93.184.216.34"]);
        let direct = Route::Direct(vec!["93.184.216.34:443".parse().unwrap()]);
        assert_eq!(judge(&closed, "https://shop.example.com/", &public), Ok(direct));
        assert_eq!(judge(&closed, "http://shop.example.com/", &public), Ok(Route::UpgradeToHttps));
        for url in ["https://93.184.216.34/", "https://shop.example.com:25/", "https://printer.local/"] {
            assert!(judge(&closed, url, &public).is_err(), "{url}");
        }
    }

    #[tokio::test]
    async fn a_name_that_changes_its_answer_gains_nothing() {
        let answers = Mutex::new(vec!["127.0.0.1", "93.184.216.34"]);
        let resolver = |_| std::future::ready(Ok(vec![lock(&answers).pop().unwrap().parse().unwrap()]));
        let (closed, url) = (guard(&[]), "https://shop.example.com/".parse().unwrap());
        let checked = Route::Direct(vec!["93.184.216.34:443".parse().unwrap()]);
        assert_eq!(closed.route_by(&url, resolver).await, Ok(checked));
        assert_eq!(closed.route_by(&url, resolver).await.unwrap_err().reason, Reason::AddressRefused);
    }

    #[tokio::test]
    async fn final_dots_do_not_make_an_address_a_name() {
        let resolver = |name: String| std::future::ready(Ok(vec![name.parse().unwrap()]));
        assert!(guard(&[]).route_by(&"https://93.184.216.34../".parse().unwrap(), resolver).await.is_err());
    }

    #[test]
    fn a_name_with_no_address_is_held_to_the_rules_for_a_public_site() {
        let route = |url: &str| guard(&["10.0.0.0/8"]).route_unresolved(&url.parse().unwrap());
        assert_eq!(route("http://shop.example.com/"), Ok(Route::UpgradeToHttps));
        assert!(route("https://shop.example.com/").is_ok());
        assert!(route("https://db.internal/").is_err() && route("https://shop.example.com:22/").is_err());
    }

    #[tokio::test]
    async fn every_spelling_of_loopback_is_refused() {
        for host in ["localhost", "LOCALHOST.", "a.localhost", "2130706433", "0x7f.1", "017700000001", "[::1]", "db"] {
            let refused = guard(&[]).route(&format!("http://{host}/").parse().unwrap()).await.unwrap_err();
            assert_eq!(refused.reason, Reason::AddressRefused, "{host}");
        }
    }
}
