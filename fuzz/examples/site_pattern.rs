//! An allowance covers what it names and nothing else, and never the sites of many owners.

#![no_main]

use paddock_fuzz::sites::{SitePattern, host_of};
use url::Url;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(pattern) = SitePattern::allowance(text) else { return };
    assert_eq!(SitePattern::allowance(&pattern.to_string()).as_ref(), Ok(&pattern), "it reads the same once printed");
    let (SitePattern::Host(name) | SitePattern::Domain(name)) = &pattern else {
        return assert!(text.trim().ends_with('*') && !text.contains('.'), "only a lone star allows everything");
    };
    let url = Url::parse(&format!("https://{name}/")).expect("it names a host");
    assert!(pattern.matches(host_of(&url)));
    for other in [String::new(), format!("x{name}"), format!("{name}x"), format!("{name}.example.com")] {
        assert!(!pattern.matches(&other) || other.ends_with(&format!(".{name}")), "{pattern} covers {other}");
    }
    let is_wide = matches!(pattern, SitePattern::Domain(_));
    assert_eq!(pattern.matches(&format!("x.{name}")), is_wide);
    if is_wide && psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known()) {
        let owner = |label: &str| psl::domain_str(&format!("{label}.{name}")).map(str::to_owned);
        assert!(owner("ada").is_some() && owner("ada") == owner("bob"), "many owners share {pattern}");
    }
});
