//! A company's proxy, through which pages and model calls leave. Its password is never printed.

use std::{convert::Infallible, fmt, net::IpAddr};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use url::{Host, Url};

use crate::{
    guard::parse_range,
    sites::{SitePattern, host_of},
};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Network policy")]
pub struct ProxyOptions {
    /// A company's HTTP proxy for pages and model calls, used after the address guard. If the URL holds a password,
    /// give it in the variable, which `ps` does not show
    #[arg(long, value_name = "URL", env = "PADDOCK_UPSTREAM_PROXY", hide_env_values = true, value_parser = unparsed)]
    upstream_proxy: Option<Unparsed>,
    /// Reached without that proxy: a host, `*.domain`, or a range of addresses
    #[arg(long, value_name = "HOST|CIDR", value_delimiter = ',', value_parser = parse_exception)]
    upstream_proxy_except: Vec<Exception>,
    /// Gives that proxy each site's name, and not the address that the guard checked. The proxy must then keep
    /// pages out of the private network itself
    #[arg(long)]
    upstream_proxy_resolves: bool,
}

/// Parsed later, because clap repeats a value that it refuses.
#[derive(Clone)]
struct Unparsed(String);

impl fmt::Debug for Unparsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

fn unparsed(text: &str) -> Result<Unparsed, Infallible> {
    Ok(Unparsed(text.trim().to_owned()))
}

#[derive(Debug, Clone)]
enum Exception {
    Site(SitePattern),
    Range(IpNet),
}

fn parse_exception(text: &str) -> Result<Exception, String> {
    parse_range(text)
        .map(Exception::Range)
        .or_else(|_| text.parse().map(Exception::Site))
        .map_err(|_| "write a host, `*.domain`, or a range such as 10.0.0.0/8".into())
}

pub struct UpstreamProxy {
    /// Without its login.
    pub url: Url,
    pub authorization: Option<HeaderValue>,
    /// It is given names, and not checked addresses.
    pub resolves: bool,
    exceptions: Vec<Exception>,
}

impl ProxyOptions {
    pub fn parse(&self) -> anyhow::Result<Option<UpstreamProxy>> {
        let Some(Unparsed(text)) = self.upstream_proxy.as_ref().filter(|text| !text.0.is_empty()) else {
            return Ok(None);
        };
        let is_usable =
            |url: &Url| matches!(url.scheme(), "http" | "https") && &url[url::Position::BeforePath..] == "/";
        let given = Url::parse(text).ok().filter(is_usable).context(
            "--upstream-proxy is not a proxy's address; write it as in http://user:password@proxy.example.com:3128, \
             with any symbols in the password percent-encoded",
        )?;
        let login = format!("{}:{}", given.username(), given.password().unwrap_or_default());
        let login: Vec<u8> = percent_decode_str(&login).collect();
        let mut authorization = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(&login)))?;
        authorization.set_sensitive(true);
        Ok(Some(UpstreamProxy {
            url: given.origin().ascii_serialization().parse()?,
            authorization: (login != b":").then_some(authorization),
            resolves: self.upstream_proxy_resolves,
            exceptions: self.upstream_proxy_except.clone(),
        }))
    }
}

impl UpstreamProxy {
    /// Whether a host at these addresses is reached through it.
    pub fn serves(&self, host: &str, addresses: &[IpAddr]) -> bool {
        !self.exceptions.iter().any(|exception| match exception {
            Exception::Site(site) => site.matches(host),
            Exception::Range(range) => addresses.iter().any(|address| range.contains(address)),
        })
    }

    pub(crate) fn for_reqwest(self) -> reqwest::Proxy {
        let authorization = self.authorization.clone();
        let proxy = reqwest::Proxy::custom(move |url| {
            let literal: Option<IpAddr> = match url.host()? {
                Host::Ipv4(address) => Some(address.into()),
                Host::Ipv6(address) => Some(address.into()),
                Host::Domain(_) => None,
            };
            self.serves(host_of(url), literal.as_slice()).then(|| self.url.clone())
        });
        authorization.into_iter().fold(proxy, reqwest::Proxy::custom_http_auth)
    }
}
