//! Real mouse input.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Kind, MouseButton,
};
use futures::future::join_all;
use paddock_shared::Failure;

use super::{Page, Point, unless_gone};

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
    async fn send_mouse<const N: usize>(&self, events: [DispatchMouseEventParams; N]) -> Result<(), Failure> {
        let sent: Vec<_> = events.into_iter().map(|event| self.call_tab(event)).collect::<Result<_, _>>()?;
        join_all(sent).await.into_iter().try_for_each(|answer| unless_gone(answer).map(drop))
    }

    pub async fn click(&self, at: Point) -> Result<(), Failure> {
        self.send_mouse([
            event(Kind::MouseMoved, at, false),
            event(Kind::MousePressed, at, true),
            event(Kind::MouseReleased, at, false),
        ])
        .await
    }

    pub async fn move_pointer(&self, to: Point, is_held: bool) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseMoved, to, is_held)]).await
    }

    pub async fn press_button(&self, at: Point) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseMoved, at, false), event(Kind::MousePressed, at, true)]).await
    }

    pub async fn release_button(&self, at: Point) -> Result<(), Failure> {
        self.send_mouse([event(Kind::MouseReleased, at, false)]).await
    }

    pub async fn turn_wheel(&self, at: Point, pixels: i32) -> Result<(), Failure> {
        let wheel = DispatchMouseEventParams {
            delta_x: Some(0.0),
            delta_y: Some(pixels.into()),
            ..event(Kind::MouseWheel, at, false)
        };
        self.send_mouse([wheel]).await
    }
}
