//! Real touch input.

use chromiumoxide::cdp::browser_protocol::input::DispatchTouchEventParams;
use paddock_shared::Failure;
use serde_json::{Value, json};

use super::{Page, Point, unless_gone};

impl Page {
    /// The browser makes a click of it, as a phone does.
    pub async fn tap(&self, at: Point) -> Result<(), Failure> {
        let session = self.tab()?.session;
        // The typed form leaves out an empty list of points, which the end of a touch must have.
        let send = |event| self.cdp().call_untyped::<_, Value>(&session, DispatchTouchEventParams::IDENTIFIER, &event);
        let down = send(json!({"type": "touchStart", "touchPoints": [at]}));
        let up = send(json!({"type": "touchEnd", "touchPoints": []}));
        unless_gone(down.await).and(unless_gone(up.await)).map(drop)
    }
}
