//! Real mouse input.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Kind, MouseButton,
};
use futures::future::join_all;
use paddock_shared::Failure;

use super::{Page, Point, unless_gone};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Click {
    Single,
    Double,
    Right,
}

/// The bit of the right button in `MouseEvent.buttons`.
const RIGHT_BUTTON: i64 = 2;

fn event(kind: Kind, at: Point, is_held: bool) -> DispatchMouseEventParams {
    let is_button = matches!(kind, Kind::MousePressed | Kind::MouseReleased);
    DispatchMouseEventParams {
        button: Some(if is_held || is_button { MouseButton::Left } else { MouseButton::None }),
        buttons: Some(is_held.into()),
        click_count: is_button.then_some(1),
        ..DispatchMouseEventParams::new(kind, at.x, at.y)
    }
}

impl Page {
    /// Sends the events together: a move that is followed at once by a press does not wait for the next frame.
    /// `held` has a bit for each modifier key that is down.
    async fn send_mouse(
        &self,
        events: impl IntoIterator<Item = DispatchMouseEventParams>,
        held: i64,
    ) -> Result<(), Failure> {
        let send = |event| self.call_tab(DispatchMouseEventParams { modifiers: Some(held), ..event });
        let sent: Vec<_> = events.into_iter().map(send).collect::<Result<_, _>>()?;
        join_all(sent).await.into_iter().try_for_each(|answer| unless_gone(answer).map(drop))
    }

    pub async fn click(&self, at: Point) -> Result<(), Failure> {
        if self.is_touch() { self.tap(at).await } else { self.click_with(at, Click::Single, 0).await }
    }

    /// A `Double` is only the second half of one.
    pub async fn click_with(&self, at: Point, click: Click, held: i64) -> Result<(), Failure> {
        let click_count = Some(if click == Click::Double { 2 } else { 1 });
        let mut events = vec![event(Kind::MouseMoved, at, false)];
        for (kind, is_down) in [(Kind::MousePressed, true), (Kind::MouseReleased, false)] {
            let mut event = DispatchMouseEventParams { click_count, ..event(kind, at, is_down) };
            if click == Click::Right {
                (event.button, event.buttons) =
                    (Some(MouseButton::Right), Some(if is_down { RIGHT_BUTTON } else { 0 }));
            }
            events.push(event);
        }
        self.send_mouse(events, held).await
    }

    pub async fn move_pointer(&self, to: Point) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseMoved, to, false)], 0).await
    }

    pub async fn drag_pointer(&self, to: Point, held: i64) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseMoved, to, true)], held).await
    }

    pub async fn press_button(&self, at: Point, held: i64) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseMoved, at, false), event(Kind::MousePressed, at, true)], held).await
    }

    pub async fn release_button(&self, at: Point, held: i64) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseReleased, at, false)], held).await
    }

    pub async fn turn_wheel(&self, at: Point, across: i32, down: i32) -> Result<(), Failure> {
        let wheel = DispatchMouseEventParams {
            delta_x: Some(across.into()),
            delta_y: Some(down.into()),
            ..event(Kind::MouseWheel, at, false)
        };
        self.send_mouse([wheel], 0).await
    }
}
