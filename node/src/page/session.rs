//! A context's cookies and web storage, for going on in another browser.

use std::collections::BTreeMap;

use chromiumoxide::cdp::browser_protocol::storage::{GetCookiesParams, SetCookiesParams};
use paddock_shared::{Failure, sites::SiteRules};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::{Page, World};
use crate::{browser::cdp::SessionId, redact::Redactor};

/// Each key and value is a string in JSON, since it may hold halves of surrogate pairs.
type Items = Vec<(String, String)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    cookies: Vec<Value>,
    /// Local and session storage, by origin.
    #[serde(default)]
    storage: BTreeMap<String, (Items, Items)>,
}

impl Session {
    /// Hands over its cookies, and the tokens in its storage.
    pub fn teach(&self, redactor: &mut Redactor) {
        for cookie in &self.cookies {
            let text = |key: &str| cookie[key].as_str().unwrap_or_default();
            redactor.learn_cookie(text("name"), text("value"));
        }
        for (key, value) in self.storage.values().flat_map(|(local, session)| local.iter().chain(session)) {
            let [key, value] = [key, value].map(|json| serde_json::from_str(json).unwrap_or_else(|_| json.clone()));
            redactor.learn_named(&key, &value);
        }
    }

    fn keep(&mut self, FrameState { origin, local, session, .. }: FrameState) {
        if local.is_empty() && session.is_empty() {
            self.storage.remove(&origin);
        } else {
            self.storage.insert(origin, (local, session));
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameState {
    has_unsent_input: bool,
    origin: String,
    local: Items,
    session: Items,
}

impl Page {
    /// The browser's answer, which has the context's cookies under `cookies`.
    pub async fn cookie_jar<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let params = GetCookiesParams { browser_context_id: Some(self.context.clone()) };
        Ok(self.cdp().call_untyped(&SessionId::default(), GetCookiesParams::IDENTIFIER, &params).await?)
    }

    pub async fn read_cookies(&self, session: &mut Session) -> Result<(), Failure> {
        session.cookies = self.cookie_jar::<Session>().await?.cookies;
        Ok(())
    }

    /// Brings the cookies and the page's own storage up to date, and says whether a field holds input that the site
    /// has not been sent.
    pub async fn read_session(&self, session: &mut Session) -> Result<bool, Failure> {
        let (frames, ()) =
            tokio::try_join!(self.call_each::<FrameState>("frameState", |_| json!([])), self.read_cookies(session))?;
        let has_unsent_input = frames.iter().any(|(_, frame)| frame.has_unsent_input);
        frames.into_iter().take(1).for_each(|(_, top)| session.keep(top));
        Ok(has_unsent_input)
    }

    /// Also the storage of every other origin that has been the page. The page is left, and gets out no more.
    pub async fn read_whole_session(&self, session: &mut Session) -> Result<(), Failure> {
        self.read_session(session).await?;
        let here = Url::parse(&self.url()).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        self.tracker.egress.serve_blank_pages(true);
        for origin in
            self.tracker.egress.look(|traffic| traffic.origins.clone()).iter().filter(|origin| **origin != here)
        {
            let world = self.open_blank_page(&origin.parse().map_err(Failure::internal)?).await?;
            self.call(&world, "frameState", json!([])).await?.into_iter().for_each(|frame| session.keep(frame));
        }
        Ok(())
    }

    /// The storage of an origin that the run may not open is left out.
    pub async fn restore_session(&self, session: &Session, rules: &SiteRules) -> Result<(), Failure> {
        let params = json!({"browserContextId": self.context, "cookies": session.cookies});
        self.cdp().call_untyped::<_, Value>(&SessionId::default(), SetCookiesParams::IDENTIFIER, &params).await?;
        self.tracker.egress.serve_blank_pages(true);
        for (origin, (local, session)) in &session.storage {
            if let Some(origin) = Url::parse(origin).ok().filter(|origin| rules.check_page(origin).is_ok()) {
                self.call::<()>(&self.open_blank_page(&origin).await?, "restoreStorage", json!([local, session]))
                    .await?;
            }
        }
        self.tracker.egress.serve_blank_pages(false);
        Ok(())
    }

    /// Storage can be reached only from a document of its origin, so the proxy serves a blank one, at an address
    /// that is in no cache.
    async fn open_blank_page(&self, origin: &Url) -> Result<World, Failure> {
        self.navigate(&origin.join("/.well-known/blank.txt").map_err(Failure::internal)?).await?;
        self.settle(None, None).await?;
        self.top_world().await
    }
}
