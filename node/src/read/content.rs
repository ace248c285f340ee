//! A page read's text and picture. Markdown is made inside the page's own sandboxed process, where a hostile page
//! can cost only its own time and memory.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use paddock_proto::{PagePicture, PageText, ReadJob, VisitRecord};
use paddock_shared::{Failure, spec::MAX_TEXT_BYTES};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Product, Visitor, document::not_a_page, in_page};
use crate::page::World;

/// In pixels. A picture of this height takes about 50 MB to draw.
const MAX_PICTURE_HEIGHT: u32 = 10_000;
/// For all of a page's frames together.
const FRAMES_TIME: Duration = Duration::from_secs(3);
const READ_PAGE: &str = in_page!("readPage", "js/shown.js", "js/main.js", "js/tables.js", "js/markdown.js");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    title: String,
    content_type: String,
    markdown: String,
    is_cut: bool,
    height: u32,
}

pub async fn read(visitor: &Visitor<'_>, top: World, job: ReadJob) -> Result<Option<Product>, Failure> {
    let text_file = visitor.document().and_then(|document| document.text_file);
    let scope = if text_file.is_some() { PageText::None } else { job.text() };
    // The browser draws the first screen while the page makes its text.
    let screen = async {
        if job.picture() == PagePicture::Screen { visitor.page().screenshot().await.map(Some) } else { Ok(None) }
    };
    let (mut picture, reading) = tokio::try_join!(screen, read_text(visitor, &top, scope))?;
    let Some(Reading { title, content_type, markdown, is_cut, height }) = reading else { return Ok(None) };
    // The site declared no type, and this is what the browser took it for.
    if !content_type.starts_with("text/") && !content_type.ends_with("xml") {
        return Err(not_a_page("not a web page", &content_type));
    }
    if job.picture() == PagePicture::Full {
        let height = height.clamp(visitor.page().viewport().1 as u32, MAX_PICTURE_HEIGHT);
        let Some(full): Option<Bytes> = visitor.page().picture_down_to(height).await? else { return Ok(None) };
        picture = Some(full);
    }
    let mut text = (job.text() != PageText::None).then(|| text_file.map_or(markdown, |file| file.text.clone()));
    let text_cut = is_cut || text.as_ref().is_some_and(|text| text.len() > MAX_TEXT_BYTES);
    text.iter_mut().for_each(|text| text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES)));
    let picture_cut = job.picture() == PagePicture::Full && height > MAX_PICTURE_HEIGHT;
    let record = VisitRecord { title, text_cut, part_bytes: job.part_bytes, picture_cut, ..VisitRecord::default() };
    Ok(Some(Product { record, text, picture, report: None }))
}

async fn read_text(visitor: &Visitor<'_>, top: &World, scope: PageText) -> Result<Option<Reading>, Failure> {
    let page = visitor.page();
    let mut of_frames: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    if scope != PageText::None {
        page.open_new_closed_roots().await?;
        let frames = page.mark_frames(&visitor.run.rules).await?;
        let (deadline, mut room) = (Instant::now() + FRAMES_TIME, MAX_TEXT_BYTES);
        // Inner frames first: each is given the text of those that it holds.
        for (world, parent) in frames.into_iter().rev() {
            let args = json!(["whole", room, of_frames.remove(&world.frame).unwrap_or_default()]);
            if let Ok(Ok(Some(Reading { markdown, .. }))) =
                timeout_at(deadline, page.call(&world, READ_PAGE, args)).await
            {
                room = room.saturating_sub(markdown.len());
                of_frames.entry(parent).or_default().insert(world.frame, markdown);
            }
        }
    }
    let scope = match scope {
        PageText::None => "none",
        PageText::Whole => "whole",
        PageText::Main | PageText::Unspecified => "main",
    };
    page.call(top, READ_PAGE, json!([scope, MAX_TEXT_BYTES, of_frames.remove(&top.frame).unwrap_or_default()])).await
}
