//! Tells web pages and text files from what is not read. A text file is decoded here, not by the browser, which would
//! download some and ignore what others say of their encoding.

use std::{
    io::Read,
    sync::{Arc, LazyLock},
};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use flate2::read::MultiGzDecoder;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use paddock_proto::Reason;
use paddock_shared::{Failure, spec::MAX_TEXT_BYTES, text::clip};
use regex::bytes::Regex;
use tokio::time::{Instant, timeout_at};
use url::Url;

/// In UTF-16 a text takes twice its bytes.
const MAX_FILE_BYTES: usize = 2 * MAX_TEXT_BYTES + 16;
/// More than the highest picture shows.
const MAX_SHOWN_CHARS: usize = 100_000;
/// Text that does not call itself `text/`.
const TEXT_SUBTYPES: &str = "csv ecmascript graphql javascript json jsonl markdown ndjson sql toml x-javascript x-ndjson \
    x-sh x-tex x-yaml xml yaml";

/// A top-level document, as its site sent it.
#[derive(Clone)]
pub struct Document {
    pub url: Url,
    pub status: u16,
    /// Without its parameters. Empty if the site gave none.
    pub media_type: String,
    pub robots_header: String,
    pub text_file: Option<Arc<TextFile>>,
}

fn header_text(headers: &HeaderMap, name: HeaderName) -> String {
    let last = headers.get_all(name).into_iter().next_back();
    last.map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase()).unwrap_or_default()
}

/// A header's value before its parameters.
fn essence(headers: &HeaderMap, name: HeaderName) -> String {
    clip(header_text(headers, name).split([';', ',']).next().unwrap_or_default().trim(), 100)
}

pub fn not_a_page(what: &str, media_type: &str) -> Failure {
    let media_type = if media_type.is_empty() { "of no declared type" } else { media_type };
    let message =
        format!("this is {what} ({media_type}); only web pages are checked, and only they and text files are read");
    Failure::new(Reason::NotAPage, message)
}

impl Document {
    pub fn of<B>(url: Url, response: &Response<B>) -> Self {
        let robots = response.headers().get_all("x-robots-tag").iter().filter_map(|value| value.to_str().ok());
        Self {
            url,
            status: response.status().as_u16(),
            media_type: essence(response.headers(), header::CONTENT_TYPE),
            robots_header: robots.collect::<Vec<_>>().join(", "),
            text_file: None,
        }
    }

    /// Fails for what is neither a text file nor a web page. What has no type is left to the browser to judge.
    pub fn is_text_file(&self, headers: &HeaderMap, takes_text: bool) -> Result<bool, Failure> {
        let (kind, subtype) = self.media_type.split_once('/').unwrap_or_default();
        let is_text = kind == "text"
            || TEXT_SUBTYPES.split(' ').any(|text| text == subtype)
            || ["+json", "+xml", "+yaml"].iter().any(|ending| subtype.ends_with(ending));
        let what = match (kind, subtype) {
            (_, "pdf") => "a PDF",
            ("image", _) => "an image",
            ("audio" | "video", _) => "a recording",
            _ if essence(headers, header::CONTENT_DISPOSITION) == "attachment" => "a download",
            ("", "") | ("text", "html") | ("application", "xhtml+xml") => return Ok(false),
            _ if is_text && takes_text => return Ok(true),
            _ if is_text => "a text file",
            _ => "a download",
        };
        Err(not_a_page(what, &self.media_type))
    }
}

pub struct TextFile {
    pub text: String,
    /// The site had not sent all of it when the wait ended.
    pub is_unfinished: bool,
}

impl TextFile {
    /// Takes what comes until the deadline, up to a little more than a read keeps.
    pub async fn receive<B: Body<Data = bytes::Bytes> + Unpin>(
        response: Response<B>,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let (head, mut body) = response.into_parts();
        let (mut bytes, mut is_unfinished) = (Vec::new(), false);
        while bytes.len() < MAX_FILE_BYTES && !is_unfinished {
            match timeout_at(deadline, body.frame()).await {
                Ok(None) => break,
                Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                _ => is_unfinished = true,
            }
        }
        let decoding = tokio::task::spawn_blocking(move || {
            let bytes = unpack(bytes, &essence(&head.headers, header::CONTENT_ENCODING))?;
            let text = decode(&bytes, &header_text(&head.headers, header::CONTENT_TYPE));
            if text.chars().take(1000).any(|character| character == '\0') {
                return Err(not_a_page("a binary file", &essence(&head.headers, header::CONTENT_TYPE)));
            }
            Ok(Self { text, is_unfinished })
        });
        decoding.await.map_err(Failure::internal)?
    }

    /// What the browser is given, for the picture.
    pub fn to_response(&self, status: StatusCode) -> Response<String> {
        let mut response = Response::new(clip(&self.text, MAX_SHOWN_CHARS));
        *response.status_mut() = status;
        response.headers_mut().extend([
            (header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        ]);
        response
    }
}

fn unpack(bytes: Vec<u8>, coding: &str) -> Result<Vec<u8>, Failure> {
    let unreadable =
        || Failure::new(Reason::NavigationFailed, format!("the file's {coding} coding cannot be unpacked"));
    match coding {
        "" | "identity" => Ok(bytes),
        "gzip" | "x-gzip" => {
            let mut plain = Vec::new();
            // A file that was cut short ends in an error, after all that could be read.
            let read = MultiGzDecoder::new(bytes.as_slice()).take(MAX_FILE_BYTES as u64).read_to_end(&mut plain);
            if read.is_err() && plain.is_empty() { Err(unreadable()) } else { Ok(plain) }
        }
        _ => Err(unreadable()),
    }
}

/// By the byte order mark, or else the header, or else the file's own first line, or else what the bytes allow.
fn decode(bytes: &[u8], content_type: &str) -> String {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)(?:;\s*charset\s*=|^<\?xml[^>]*\sencoding\s*=|^@charset)\s*["']?([\w.:-]+)"#)
            .expect("the pattern is valid")
    });
    let declared = |text: &[u8]| Encoding::for_label_no_replacement(DECLARATION.captures(text)?.get(1)?.as_bytes());
    let first_line =
        Some(&bytes[..bytes.len().min(200)]).filter(|line| line.starts_with(b"<?") || line.starts_with(b"@"));
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let own = || first_line.and_then(declared).map(Encoding::output_encoding);
    let guessed = || match std::str::from_utf8(bytes) {
        Err(error) if error.error_len().is_some() => WINDOWS_1252,
        _ => UTF_8,
    };
    declared(content_type.as_bytes()).or_else(own).unwrap_or_else(guessed).decode(bytes).0.into_owned()
}
