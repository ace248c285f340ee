//! Gives every tab, frame and worker of a context the screen, language and clock that its run asked for.

use chromiumoxide::cdp::{
    browser_protocol::{browser::GetVersionParams, emulation, network, page},
    js_protocol::runtime::EvaluateParams,
};
use paddock_shared::{
    Failure,
    spec::{Emulation, unknown_time_zone},
};
use serde_json::{Value, json};

use super::{Page, Tracker, state::TargetKind, unless_gone};
use crate::browser::cdp::SessionId;

const TOUCH_POINTS: i64 = 5;

#[derive(Debug, Default, Clone)]
pub struct Disguise {
    pub emulation: Emulation,
    /// Empty for the browser's own.
    user_agent: String,
}

impl Disguise {
    /// What `setUserAgentOverride` takes, if there is anything to override.
    fn identity(&self) -> Option<Value> {
        let Emulation { locale, is_phone, .. } = &self.emulation;
        let mut identity = json!({"userAgent": self.user_agent});
        if let Some(locale) = locale {
            let language = locale.split_once('-').map(|(language, _)| format!(",{language}"));
            identity["acceptLanguage"] = format!("{locale}{}", language.unwrap_or_default()).into();
        }
        if *is_phone {
            identity["platform"] = "Linux armv81".into();
            identity["userAgentMetadata"] = json!({
                "platform": "Android", "platformVersion": "15.0.0", "architecture": "", "model": "", "mobile": true,
            });
        }
        (*is_phone || locale.is_some()).then_some(identity)
    }
}

impl Tracker {
    pub(super) fn disguise(&self, session: &str, kind: TargetKind) {
        let (cdp, disguise) = (&self.cdp, self.state.borrow().disguise.clone());
        let Emulation { width, height, scale, is_phone, is_dark, .. } = disguise.emulation;
        if kind == TargetKind::Tab {
            let screen = emulation::SetDeviceMetricsOverrideParams {
                screen_width: Some(width.into()),
                screen_height: Some(height.into()),
                ..emulation::SetDeviceMetricsOverrideParams::new(width, height, scale, is_phone)
            };
            cdp.post(session, screen);
        }
        if kind != TargetKind::Worker {
            let source = format!("({})({width}, {height})", include_str!("js/window.js"));
            let script = page::AddScriptToEvaluateOnNewDocumentParams::new(source);
            // The document of a cross-site frame or a popup may have begun.
            let run_immediately = Some(true);
            cdp.post(session, page::AddScriptToEvaluateOnNewDocumentParams { run_immediately, ..script });
        }
        if kind != TargetKind::Worker && is_phone {
            let touch =
                emulation::SetTouchEmulationEnabledParams { enabled: true, max_touch_points: Some(TOUCH_POINTS) };
            cdp.post(session, touch);
        }
        if kind != TargetKind::Worker && is_dark {
            let features = vec![emulation::MediaFeature::new("prefers-color-scheme", "dark")];
            cdp.post(session, emulation::SetEmulatedMediaParams { media: None, features: Some(features) });
        }
        if let Some(identity) = disguise.identity() {
            // The first reaches scripts, and the second a worker's requests.
            cdp.post_untyped(session, emulation::SetUserAgentOverrideParams::IDENTIFIER, &identity);
            cdp.post_untyped(session, network::SetUserAgentOverrideParams::IDENTIFIER, &identity);
        }
        self.set_place(session, &disguise.emulation);
    }

    /// A locale and a time zone are set for a whole process, and last as long as the session that set them first.
    pub(super) fn set_place(&self, session: &str, Emulation { locale, time_zone, .. }: &Emulation) {
        if locale.is_some() {
            self.cdp.post(session, emulation::SetLocaleOverrideParams { locale: locale.clone() });
        }
        if let Some(zone) = time_zone {
            self.cdp.post(session, emulation::SetTimezoneOverrideParams::new(zone));
        }
    }
}

impl Page {
    /// Before the first page opens. The usual screen is in place already, and costs nothing.
    pub async fn emulate(&self, emulation: &Emulation) -> Result<(), Failure> {
        if *emulation == self.tracker.state.borrow().disguise.emulation {
            return Ok(());
        }
        let mut user_agent = String::new();
        if emulation.is_phone {
            let product = self.cdp().call(&SessionId::default(), GetVersionParams {}).await?.product;
            let version = product.split(['/', '.']).nth(1).unwrap_or_default();
            user_agent = format!(
                "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) \
                 Chrome/{version}.0.0.0 Mobile Safari/537.36"
            );
        }
        if let Some(zone) = &emulation.time_zone {
            let set = self.call_tab(emulation::SetTimezoneOverrideParams::new(zone))?.await;
            unless_gone(set)?.ok_or_else(unknown_time_zone)?;
        }
        self.tracker.state.send_modify(|state| state.disguise = Disguise { emulation: emulation.clone(), user_agent });
        self.tracker.disguise(&self.tab()?.session, TargetKind::Tab);
        // Its answer shows that the tab has taken in all of the above.
        unless_gone(self.call_tab(EvaluateParams::new("0"))?.await).map(drop)
    }

    /// Width and height, in CSS pixels.
    pub fn viewport(&self) -> (i64, i64) {
        let emulation = &self.tracker.state.borrow().disguise.emulation;
        (emulation.width.into(), emulation.height.into())
    }

    pub fn is_touch(&self) -> bool {
        self.tracker.state.borrow().disguise.emulation.is_phone
    }
}
