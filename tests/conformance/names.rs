//! Addresses and site patterns against the URL Standard's own tests, from web-platform-tests. Paddock may refuse what
//! a browser would open, but must never take an address for another host than a browser does.

use std::net::IpAddr;

use paddock_shared::{
    guard::Guard,
    sites::{SitePattern, host_of},
    spec::page_address,
};
use serde_json::Value;
use url::Url;

use crate::public_data;

fn cases(name: &str) -> Vec<Value> {
    // A Rust string cannot hold a lone surrogate, and a browser reads one as U+FFFD.
    let (text, mut clean) = (public_data(name), String::new());
    let mut rest = text.as_str();
    while let Some(at) = rest.find("\\u") {
        let is_valid =
            |length: usize| serde_json::from_str::<String>(&format!("\"{}\"", &rest[at..at + length])).is_ok();
        let length = [6, 12].into_iter().find(|length| rest.is_char_boundary(at + length) && is_valid(*length));
        clean.extend([&rest[..at], length.map_or("\\uFFFD", |length| &rest[at..at + length])]);
        rest = &rest[at + length.unwrap_or(6)..];
    }
    let text = clean + rest;
    serde_json::from_str::<Vec<Value>>(&text).unwrap().into_iter().filter(Value::is_object).collect()
}

/// Each case that Paddock would open, with the address that it would open.
fn accepted() -> Vec<(Value, Url)> {
    let read = |case: &Value| {
        let base = case["base"].as_str().map(Url::parse).transpose().ok()?;
        page_address(base.as_ref(), case["input"].as_str()?).ok()
    };
    cases("wpt/urltestdata.json").into_iter().filter_map(|case| read(&case).map(|url| (case, url))).collect()
}

#[test]
fn an_address_that_is_accepted_has_the_browsers_scheme_host_and_port() {
    let accepted = accepted();
    let differs = |(case, url): &&(Value, Url)| {
        case["origin"].is_string() && case["origin"] != url.origin().ascii_serialization()
            || case["hostname"] != url.host_str().unwrap()
    };
    let wrong: Vec<_> =
        accepted.iter().filter(differs).map(|(case, url)| format!("{} is read as {url}", case["input"])).collect();
    assert!(accepted.len() > 200 && wrong.is_empty(), "of {}: {wrong:#?}", accepted.len());
}

#[test]
fn an_ip_address_is_refused_in_every_spelling() {
    let literal =
        |(case, url): (Value, Url)| Some((case["hostname"].as_str()?.trim_matches(['[', ']']).parse().ok()?, url));
    let literals: Vec<(IpAddr, Url)> = accepted().into_iter().filter_map(literal).collect();
    assert!(literals.len() > 20, "there are only {}", literals.len());
    for (address, url) in literals {
        assert!(url.domain().is_none() && Guard::default().judge(&url, &[address]).is_err(), "{url}");
    }
}

#[test]
fn a_site_pattern_names_the_host_that_a_browser_would_open() {
    let (mut read, mut wrong) = (0, Vec::new());
    for case in cases("wpt/toascii.json") {
        let input = case["input"].as_str().unwrap();
        // White space around a pattern is not part of the name.
        let Some(pattern) = SitePattern::allowance(input).ok().filter(|_| input.trim() == input) else { continue };
        let opened = page_address(None, &format!("https://{input}/")).unwrap();
        let expected = case["output"].as_str().map(|host| SitePattern::Host(host.trim_end_matches('.').to_owned()));
        read += 1;
        if Some(&pattern) != expected.as_ref() || !pattern.matches(host_of(&opened)) {
            wrong.push(format!("{input:?} is read as {pattern}, not {}", case["output"]));
        }
    }
    assert!(read > 30 && wrong.is_empty(), "of {read}: {wrong:#?}");
}
