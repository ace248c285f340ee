//! `paddock read`: the page's text on stdout, and all else on stderr.

use std::io::{IsTerminal, Write};

use paddock_proto::{
    GetPagePartRequest, PagePicture, PageRequest, PageText, ReadJob, ReadPageRequest, ReadPageResponse, RunStatus,
};
use paddock_shared::{random_id, spec::MAX_TEXT_BYTES};
use serde_json::json;

use crate::{
    client::Client,
    terminal::{self, Progress},
    visit::{VisitOptions, labelled, refused, visit_json, visit_lines},
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Text {
    /// The main content
    Main,
    /// All that the page shows
    Whole,
    /// None, for only a picture
    None,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Picture {
    /// The first screen, 1280×800
    Screen,
    /// The full page, down to 10,000 pixels
    Full,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The pages, each read in a visit of its own
    #[arg(required_unless_present = "from", value_name = "URL")]
    urls: Vec<String>,
    /// Which text to print, as Markdown
    #[arg(long, value_name = "WHICH", default_value = "main")]
    text: Text,
    /// Also takes a picture, and says where it is
    #[arg(long, value_name = "WHICH")]
    picture: Option<Picture>,
    /// Prints only the first part, of at most this size [default: all of the text]
    #[arg(long, value_name = "N")]
    part_bytes: Option<u32>,
    /// Prints a part of an earlier read, with no new visit
    #[arg(long, value_name = "RUN", requires = "part", conflicts_with_all = ["urls", "text", "picture", "part_bytes", "group"])]
    from: Option<String>,
    /// With --from: which part, from 1
    #[arg(long, value_name = "N", requires = "from", conflicts_with = "urls")]
    part: Option<u32>,
    /// Counts the reads against this group's cap
    #[arg(long, value_name = "ID")]
    group: Option<String>,
    /// The most pages that the group may read [default: 100]
    #[arg(long, value_name = "N", requires = "group", value_parser = clap::value_parser!(u32).range(1..))]
    group_cap: Option<u32>,
    #[command(flatten)]
    visit: VisitOptions,
}

pub async fn main(arguments: Arguments) -> anyhow::Result<u8> {
    let Some((run_id, part)) = arguments.from.clone().zip(arguments.part) else {
        let read = async |client: &Client, page, progress: &Progress| arguments.read(client, page, progress).await;
        return arguments.visit.for_each(&arguments.urls, read).await;
    };
    Client::with(&arguments.visit.farm, async |client| {
        let request = GetPagePartRequest { run_id, part };
        let found = client.call(async || client.pages().get_page_part(request.clone()).await).await?;
        if arguments.visit.farm.local.json {
            terminal::print_json(
                &json!({"id": request.run_id, "markdown": found.markdown, "part": part, "parts": found.parts}),
            );
        } else {
            print_text(&found.markdown);
        }
        Ok(0)
    })
    .await
}

/// A file or a pipe gets the text exactly. A terminal must not be steered by it.
fn print_text(text: &str) {
    let mut out = std::io::stdout().lock();
    let inert = |line: &str| line.split('\t').map(terminal::inert).collect::<Vec<_>>().join("\t") + "\n";
    let shown = out.is_terminal().then(|| text.lines().map(inert).collect::<String>());
    let _ = out.write_all(shown.as_deref().unwrap_or(text).as_bytes()).and_then(|()| out.flush());
}

impl Arguments {
    fn request(&self, page: PageRequest) -> ReadPageRequest {
        let mut read = ReadJob { part_bytes: self.part_bytes.unwrap_or(MAX_TEXT_BYTES as u32), ..ReadJob::default() };
        read.set_text(match self.text {
            Text::Main => PageText::Main,
            Text::Whole => PageText::Whole,
            Text::None => PageText::None,
        });
        read.set_picture(match self.picture {
            None => PagePicture::Unspecified,
            Some(Picture::Screen) => PagePicture::Screen,
            Some(Picture::Full) => PagePicture::Full,
        });
        ReadPageRequest {
            request_id: random_id(),
            page: Some(page),
            read: Some(read),
            group: self.group.clone().unwrap_or_default(),
            group_cap: self.group_cap.unwrap_or_default(),
        }
    }

    async fn read(&self, client: &Client, page: PageRequest, progress: &Progress) -> RunStatus {
        let (url, request) = (page.url.clone(), self.request(page));
        let answer = client.call_patiently(async || client.pages().read_page(request.clone()).await).await;
        let ReadPageResponse { run, visit, markdown, parts, picture, group_pages_left } =
            answer.unwrap_or_else(|failure| ReadPageResponse { run: refused(failure), ..ReadPageResponse::default() });
        let (run, visit) = (run.unwrap_or_default(), visit.unwrap_or_default());
        let mut lines = visit_lines(&url, &run, &visit);
        let kept = (!picture.is_empty()).then(|| client.keep(&run.id, &visit.picture_file, &picture)).transpose();
        let path = kept.inspect_err(|error| progress.note(&labelled("picture", &format!("not kept: {error:#}"))));
        let status = if path.is_ok() { run.status() } else { RunStatus::Error };
        let path = path.ok().flatten().map(|path| path.display().to_string());
        if self.visit.farm.local.json {
            let mut result = visit_json(&url, &run, &visit);
            result["markdown"] = (!visit.text_file.is_empty()).then_some(markdown).into();
            (result["parts"], result["text_cut"]) = (parts.into(), visit.text_cut.into());
            (result["picture"], result["picture_cut"]) = (path.into(), visit.picture_cut.into());
            result["group_pages_left"] = group_pages_left.into();
            progress.above(|| terminal::print_json(&result));
            if status != RunStatus::Passed {
                progress.note(&lines.join("\n"));
            }
            return status;
        }
        lines.extend(visit.text_cut.then(|| labelled("text", "cut at 3 MB")));
        let next =
            || labelled("text", &format!("part 1 of {parts}; for the next: paddock read --from {} --part 2", run.id));
        lines.extend((parts > 1).then(next));
        let cut = if visit.picture_cut { " (cut at 10,000 pixels)" } else { "" };
        lines.extend(path.map(|path| labelled("picture", &(path + cut))));
        lines.extend(group_pages_left.map(|left| labelled("group", &format!("{left} pages left"))));
        progress.above(|| print_text(&markdown));
        progress.note(&lines.join("\n"));
        status
    }
}
