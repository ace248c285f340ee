//! Waits until an element can take real input, and finds the place in the viewport to send it to.

use paddock_proto::Reason;
use paddock_shared::{Failure, describe};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Handle, Locator, Page, World};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rectangle {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// What is asked of an element, beside that it can be pointed at.
#[derive(Default)]
pub struct Demand<'a> {
    pub must_be_enabled: bool,
    /// A function in `js/` that reads the element once it is ready, and its second argument.
    pub reader: Option<(&'a str, Value)>,
}

/// An element that is ready, and where it is in the tab's viewport.
#[derive(Debug, Clone, PartialEq)]
pub struct Aim {
    pub handle: Handle,
    pub point: Point,
    pub rectangle: Rectangle,
    /// Pixels of a picture for each CSS pixel.
    pub zoom: f64,
    /// Its frame has not changed since the last picture began.
    pub is_as_pictured: bool,
    /// The answer of the [`Demand`]'s reader.
    pub reading: Value,
}

/// What an element's own frame says of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Approach {
    readiness: Option<Readiness>,
    is_as_pictured: bool,
    reading: Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Readiness {
    Ready {
        point: Point,
        #[serde(rename = "box")]
        rectangle: Rectangle,
        zoom: f64,
    },
    Waiting {
        waiting: String,
    },
}

impl Page {
    pub async fn aim(&self, locator: Locator<'_>, demand: &Demand<'_>, deadline: Instant) -> Result<Aim, Failure> {
        let (mut foreseen, mut tries) = (self.take_foresight(locator), 0u32);
        loop {
            let is_foreseen = foreseen.is_some();
            let (handle, function) = match foreseen.take() {
                Some(handle) => (handle, "approachAsPictured"),
                None => (self.find(locator, deadline).await?, "approach"),
            };
            let (looked, args) =
                (Instant::now(), json!([handle.reference, demand.must_be_enabled, tries, demand.reader]));
            let Approach { readiness, is_as_pictured, reading } = match self.call(&handle.world, function, args).await?
            {
                None if is_foreseen => continue,
                answer => answer.unwrap_or_default(),
            };
            match self.in_viewport(&handle.world, readiness).await? {
                Readiness::Ready { point, rectangle, zoom } => {
                    return Ok(Aim { handle, point, rectangle, zoom, is_as_pictured, reading });
                }
                Readiness::Waiting { waiting } => {
                    // The first tries differ in how they scroll, so they need no pause between them.
                    if (tries >= 2 || looked >= deadline) && !self.pause(looked, deadline).await {
                        let message =
                            format!("at the end of the step's time, {} {waiting}", describe::target(locator.target));
                        return Err(Failure::new(Reason::TargetNotReady, message));
                    }
                }
            }
            tries += 1;
        }
    }

    /// Whether the element is still ready, in the same place.
    pub async fn is_still(&self, aim: &Aim, must_be_enabled: bool) -> Result<bool, Failure> {
        let now = self.point_now(&aim.handle, must_be_enabled).await?;
        Ok(now.is_some_and(|now| (now.x - aim.point.x).hypot(now.y - aim.point.y) < 0.5))
    }

    /// Where the target is, if it can be pointed at without a scroll.
    pub async fn aim_in_view(&self, locator: Locator<'_>, deadline: Instant) -> Result<Option<Point>, Failure> {
        self.point_now(&self.find(locator, deadline).await?, false).await
    }

    async fn point_now(&self, handle: &Handle, must_be_enabled: bool) -> Result<Option<Point>, Failure> {
        let inside = self.call(&handle.world, "readinessNow", json!([handle.reference, must_be_enabled])).await?;
        Ok(if let Readiness::Ready { point, .. } = self.in_viewport(&handle.world, inside).await? {
            Some(point)
        } else {
            None
        })
    }

    /// Carries a place in a frame out through each frame around it, checking at each that nothing lies on top.
    async fn in_viewport(&self, world: &World, mut readiness: Option<Readiness>) -> Result<Readiness, Failure> {
        let mut frame = world.frame.clone();
        while let Some(ready @ Readiness::Ready { point, rectangle, .. }) = readiness {
            let outer = {
                let state = self.tracker.state.borrow();
                match state.frame(&frame).map(|frame| &frame.parent) {
                    Some(None) if state.top().is_some_and(|top| top.id == frame) => return Ok(ready),
                    Some(Some(parent)) => state.frame(parent).and_then(|parent| parent.world.clone()),
                    _ => None,
                }
            };
            readiness = None;
            let Some(outer) = outer else { break };
            readiness = self.call_on_owner(&outer, &frame, "throughFrame", json!([point, rectangle])).await?;
            frame = outer.frame;
        }
        Ok(readiness.unwrap_or_else(|| Readiness::Waiting { waiting: "is in a page that has gone".to_owned() }))
    }
}
