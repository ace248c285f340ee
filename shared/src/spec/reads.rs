//! The run's list of POSTs that only read.

use std::str::FromStr;

use url::Url;

use crate::{Failure, sites::host_of};

#[derive(Debug, Clone)]
pub struct ReadPattern {
    host: Option<String>,
    path: String,
    is_prefix: bool,
    /// Query fields that the request must have, for sites that route by them.
    query: Vec<(String, String)>,
}

impl ReadPattern {
    pub fn matches(&self, url: &Url) -> bool {
        self.host.as_ref().is_none_or(|host| host == host_of(url))
            && if self.is_prefix { url.path().starts_with(&self.path) } else { url.path() == self.path }
            && self.query.iter().all(|(name, value)| url.query_pairs().any(|pair| pair.0 == *name && pair.1 == *value))
    }
}

impl FromStr for ReadPattern {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let text = text.trim();
        let (stem, is_prefix) = text.strip_suffix('*').map_or((text, false), |stem| (stem, true));
        let is_path = stem.starts_with('/');
        let url = Url::parse(&if is_path { format!("http://any{stem}") } else { stem.to_owned() });
        let url = url.ok().filter(|url| url.has_host() && !stem.contains('*')).ok_or_else(|| {
            Failure::invalid(format!("{text:?} is not a path; write it as in /api/status, /api/search/* or a full URL"))
        })?;
        Ok(Self {
            host: (!is_path).then(|| host_of(&url).to_owned()),
            path: url.path().to_owned(),
            is_prefix,
            query: url.query_pairs().into_owned().collect(),
        })
    }
}
