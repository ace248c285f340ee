//! A context's cookies and web storage, for going on in another browser.

use std::collections::BTreeMap;

use chromiumoxide::cdp::browser_protocol::storage::{GetCookiesParams, SetCookiesParams};
use paddock_shared::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Page;
use crate::browser::cdp::SessionId;

type Items = Vec<(String, String)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    cookies: Vec<Value>,
    /// Local and session storage, for each origin that was the page at some checkpoint.
    #[serde(default)]
    storage: BTreeMap<String, (Items, Items)>,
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
    /// Brings `session` up to date, and says whether a field holds input that the site has not been sent.
    pub async fn read_session(&self, session: &mut Session) -> Result<bool, Failure> {
        let params = GetCookiesParams { browser_context_id: Some(self.context.clone()) };
        let cookies =
            self.cdp().call_untyped::<_, Session>(&SessionId::default(), GetCookiesParams::IDENTIFIER, &params);
        let mut frames =
            self.call_each::<FrameState>("frameState", |_| json!([])).await?.into_iter().map(|(_, frame)| frame);
        session.cookies = cookies.await?.cookies;
        let Some(top) = frames.next() else { return Ok(false) };
        if top.local.is_empty() && top.session.is_empty() {
            session.storage.remove(&top.origin);
        } else {
            session.storage.insert(top.origin, (top.local, top.session));
        }
        Ok(top.has_unsent_input || frames.any(|frame| frame.has_unsent_input))
    }

    /// Storage can be written only from a document of its origin, so the proxy serves a blank one for each.
    pub async fn restore_session(&self, session: &Session) -> Result<(), Failure> {
        let params = json!({"browserContextId": self.context, "cookies": session.cookies});
        self.cdp().call_untyped::<_, Value>(&SessionId::default(), SetCookiesParams::IDENTIFIER, &params).await?;
        self.tracker.egress.serve_blank_pages(true);
        for (origin, (local, session)) in &session.storage {
            self.navigate(&Url::parse(origin).map_err(Failure::internal)?).await?;
            self.settle(None, None).await?;
            self.call::<()>(&self.top_world().await?, "restoreStorage", json!([local, session])).await?;
        }
        self.tracker.egress.serve_blank_pages(false);
        Ok(())
    }
}
