//! Pictures of the page. Each is drawn anew for the call, with secrets masked. One serves again only while nothing
//! in the page has changed since it was begun.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use chromiumoxide::cdp::browser_protocol::page::{CaptureScreenshotFormat, CaptureScreenshotParams, Viewport};
use paddock_proto::Target;
use paddock_shared::{
    Failure, lock,
    spec::Emulation,
    task::{self, Task},
};
use serde_json::json;
use tokio::time::Instant;

use super::{Masker, Page, World, unless_gone};
use crate::browser::cdp::SessionId;

const JPEG_QUALITY: i64 = 70;
/// A canvas or a video changes with no sign in the DOM, so no picture serves for longer.
pub(super) const REUSE_TIME: Duration = Duration::from_millis(200);
/// The browser keeps two copies of a picture, 8 MiB at the usual size, until it next draws. That costs a frame, so
/// only a run that takes no picture for this long has them freed.
const RELEASE_TIME: Duration = Duration::from_millis(500);

/// The task that will have the last picture's memory freed.
pub type Release = Arc<Mutex<Option<Task>>>;

impl Page {
    /// For a tab that has opened nothing, and need have no world.
    pub async fn blank_screenshot(&self) -> Result<Bytes, Failure> {
        loop {
            if let Some(jpeg) = self.draw(None).await? {
                return Ok(jpeg);
            }
            tokio::time::sleep(super::LOOK_PERIOD).await;
        }
    }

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
        // A picture that was asked of one document may never come once the next has replaced it.
        let replaced =
            self.wait_for(|state| (state.top().and_then(|frame| frame.world.as_ref()) != Some(top)).then_some(()));
        tokio::select! {
            jpeg = self.draw(clip) => jpeg,
            () = replaced => Ok(None),
        }
    }

    async fn draw(&self, clip: Option<Viewport>) -> Result<Option<Bytes>, Failure> {
        let params = CaptureScreenshotParams {
            format: Some(CaptureScreenshotFormat::Jpeg),
            quality: Some(JPEG_QUALITY),
            capture_beyond_viewport: clip.is_some().then_some(true),
            clip,
            optimize_for_speed: Some(true),
            ..Default::default()
        };
        let session = self.tab()?.session;
        lock(&self.release).take();
        let answer = unless_gone(self.cdp().call(&session, params).await)?;
        self.release_later(session);
        let decoded = answer.map(|answer| BASE64_STANDARD.decode(AsRef::<[u8]>::as_ref(&answer.data)));
        Ok(decoded.transpose().map_err(Failure::internal)?.map(Bytes::from))
    }

    /// The tab's surface grows by a row and shrinks again, which makes the browser draw. The page's viewport is
    /// emulated, so it sees nothing of that.
    fn release_later(&self, session: SessionId) {
        let (tracker, release) = (self.tracker.clone(), Arc::downgrade(&self.release));
        *lock(&self.release) = Some(task::spawn(async move {
            tokio::time::sleep(RELEASE_TIME).await;
            let Emulation { width, height, .. } = tracker.state.borrow().disguise.emulation;
            let Some(release) = release.upgrade() else { return };
            // Held to the end, so that no picture begins between the two.
            let pending = lock(&release);
            for height in [height + 1, height].into_iter().filter(|_| pending.is_some()) {
                let size = json!({"width": width, "height": height});
                tracker.cdp.post_untyped(&session, "Emulation.setVisibleSize", &size);
            }
        }));
    }
}

struct Shot {
    name: String,
    jpeg: Bytes,
    /// Of every frame. Empty for the blank tab.
    worlds: Vec<World>,
    taken: Instant,
}

/// What saves time around a picture.
#[derive(Default)]
pub struct Hints<'a> {
    /// It has just said that it is as it was pictured, so a page with no other frame is not asked again.
    pub unchanged: Option<&'a World>,
    /// It is looked for while the browser draws.
    pub next_target: Option<&'a Target>,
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

    /// The name of a picture of the page as it is now, and whether it had to be taken.
    pub async fn current(&mut self, masker: Masker<'_>, hints: Hints<'_>) -> Result<(String, bool), Failure> {
        if let Some(last) = self.last.as_ref().filter(|last| last.taken.elapsed() < REUSE_TIME) {
            let answers = match &masker.page.worlds().await?[..] {
                [only] if Some(only) == hints.unchanged => vec![(only.clone(), false)],
                _ => masker.page.call_each::<bool>("hasChanged", |_| json!([])).await?,
            };
            if answers.iter().map(|(world, _)| world).eq(&last.worlds) && !answers.iter().any(|(_, changed)| *changed) {
                return Ok((last.name.clone(), false));
            }
        }
        let capture =
            || async { tokio::join!(biased; masker.page.screenshot(), masker.page.foresee(hints.next_target)).0 };
        let masked = masker.picture(capture).await?;
        let (jpeg, worlds) = masked.unwrap_or_else(|| (self.blank.clone(), Vec::new()));
        Ok((self.keep(jpeg, worlds), true))
    }
}
