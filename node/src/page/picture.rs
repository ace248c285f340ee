//! Pictures of the page. Each is drawn anew for the call, with secrets masked. One serves again only while nothing
//! in the page has changed since it was begun.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use chromiumoxide::cdp::browser_protocol::page::{CaptureScreenshotFormat, CaptureScreenshotParams, Viewport};
use paddock_shared::Failure;
use serde_json::json;
use tokio::time::Instant;

use super::{Masker, Page, World, unless_gone};

const JPEG_QUALITY: i64 = 70;
/// A canvas or a video changes with no sign in the DOM, so no picture serves for longer.
const REUSE_TIME: Duration = Duration::from_millis(200);

impl Page {
    /// Nothing is masked: see [`Masker`].
    pub async fn screenshot(&self) -> Result<Bytes, Failure> {
        loop {
            let top = self.top_world().await?;
            if let Some(jpeg) = self.capture(&top, None).await? {
                return Ok(jpeg);
            }
            if self.top_world().await? == top {
                self.pause(Instant::now(), Instant::now() + super::LOOK_PERIOD).await;
            }
        }
    }

    /// The page from its top down to `height`. There is none if the document has gone.
    pub async fn picture_down_to(&self, height: u32) -> Result<Option<Bytes>, Failure> {
        let clip = Viewport { x: 0.0, y: 0.0, width: self.viewport().0 as f64, height: height.into(), scale: 1.0 };
        self.capture(&self.top_world().await?, Some(clip)).await
    }

    async fn capture(&self, top: &World, clip: Option<Viewport>) -> Result<Option<Bytes>, Failure> {
        let params = CaptureScreenshotParams {
            format: Some(CaptureScreenshotFormat::Jpeg),
            quality: Some(JPEG_QUALITY),
            capture_beyond_viewport: clip.is_some().then_some(true),
            clip,
            optimize_for_speed: Some(true),
            ..Default::default()
        };
        // A picture that was asked of one document may never come once the next has replaced it.
        let replaced =
            self.wait_for(|state| (state.top().and_then(|frame| frame.world.as_ref()) != Some(top)).then_some(()));
        let answer = tokio::select! {
            answer = self.call_tab(params)? => unless_gone(answer)?,
            () = replaced => None,
        };
        let decoded = answer.map(|answer| BASE64_STANDARD.decode(AsRef::<[u8]>::as_ref(&answer.data)));
        Ok(decoded.transpose().map_err(Failure::internal)?.map(Bytes::from))
    }
}

struct Shot {
    name: String,
    jpeg: Bytes,
    /// Of every frame. Empty for the blank tab.
    worlds: Vec<World>,
    taken: Instant,
}

pub struct Camera {
    attempt: u32,
    count: u32,
    last: Option<Shot>,
    unsent: BTreeMap<String, Bytes>,
    /// The first picture, and what stands in for one that could not be masked.
    blank: Bytes,
}

impl Camera {
    pub fn new(attempt: u32, blank: Bytes) -> Self {
        let mut camera = Self { attempt, count: 0, last: None, unsent: BTreeMap::new(), blank: blank.clone() };
        camera.keep(blank, Vec::new());
        camera
    }

    /// Adds a file to those that go with the next record, and names it.
    pub fn attach(&mut self, ending: &str, content: Bytes) -> String {
        self.count += 1;
        let name = format!("{}-{}.{ending}", self.attempt, self.count);
        self.unsent.insert(name.clone(), content);
        name
    }

    fn keep(&mut self, jpeg: Bytes, worlds: Vec<World>) -> String {
        let name = self.attach("jpg", jpeg.clone());
        self.last = Some(Shot { name: name.clone(), jpeg, worlds, taken: Instant::now() });
        name
    }

    /// The last picture's name and file, if no input has been sent since.
    pub fn last(&self) -> Option<(&str, &Bytes)> {
        self.last.as_ref().map(|shot| (shot.name.as_str(), &shot.jpeg))
    }

    /// For an input, which changes what no observer sees: focus, hover, a field's value.
    pub fn forget(&mut self) {
        self.last = None;
    }

    pub fn take_unsent(&mut self) -> BTreeMap<String, Bytes> {
        std::mem::take(&mut self.unsent)
    }

    /// The name of a picture of the page as it is now, and whether it had to be taken. `unchanged` has just said that
    /// it is as it was pictured, so a page with no other frame is not asked again.
    pub async fn current(&mut self, masker: Masker<'_>, unchanged: Option<&World>) -> Result<(String, bool), Failure> {
        if let Some(last) = self.last.as_ref().filter(|last| last.taken.elapsed() < REUSE_TIME) {
            let answers = match &masker.page.worlds().await?[..] {
                [only] if Some(only) == unchanged => vec![(only.clone(), false)],
                _ => masker.page.call_each::<bool>("hasChanged", |_| json!([])).await?,
            };
            if answers.iter().map(|(world, _)| world).eq(&last.worlds) && !answers.iter().any(|(_, changed)| *changed) {
                return Ok((last.name.clone(), false));
            }
        }
        let masked = masker.picture(|| masker.page.screenshot()).await?;
        let (jpeg, worlds) = masked.unwrap_or_else(|| (self.blank.clone(), Vec::new()));
        Ok((self.keep(jpeg, worlds), true))
    }
}
