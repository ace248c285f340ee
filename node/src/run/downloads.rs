//! Puts a step's downloads into its record, and those that are kept among the run's files, redacted.

use bytes::Bytes;
use paddock_proto::{Download, Reason};
use paddock_shared::Failure;

use super::{Turn, encodings::redact_file};
use crate::page::{Downloaded, Loss};

/// Redacted in whatever encoding they have. A file with another ending is redacted if it is plain UTF-8.
const TEXT_ENDINGS: [&str; 9] = ["txt", "csv", "tsv", "json", "html", "htm", "xml", "md", "log"];
const MAX_ENDING_CHARS: usize = 8;

/// The only part of the site's name for a file that goes into the stored name.
fn ending_of(name: &str) -> String {
    let ending = name.trim_end_matches(['.', ' ']).rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_plain = (1..=MAX_ENDING_CHARS).contains(&ending.len()) && ending.bytes().all(|b| b.is_ascii_alphanumeric());
    if is_plain { ending.to_ascii_lowercase() } else { "bin".to_owned() }
}

impl Turn<'_> {
    /// The bytes that the run may keep of what this step's input downloads. The agent's input keeps nothing.
    pub(super) fn download_limit(&self) -> Option<u64> {
        self.runner.run.download_limit.filter(|_| !self.orders.by_agent)
    }

    /// Fails if the run wanted a file and did not get it.
    pub(super) async fn record_downloads(&mut self) -> Result<(), Failure> {
        let mut result = Ok(());
        let taken = self.context.page.take_downloads().await?;
        // An advert's file beside the wanted one is no failure.
        let has_own = taken.iter().any(|file| file.content.is_ok());
        for Downloaded { name, url, content } in taken {
            let mut download = Download { name, url, ..Download::default() };
            let kept = match content {
                Ok(content) => self.keep(&mut download, content).await?,
                Err(loss) => Err(loss),
            };
            if let Err(loss) = kept {
                download.why = self.explain(loss);
                if loss != Loss::Refused && !(loss == Loss::Foreign && has_own) {
                    let message = format!("\"{}\" was not kept: {}", download.name, download.why);
                    result = result.and(Err(Failure::new(Reason::DownloadFailed, message)));
                }
            }
            self.record.downloads.push(download);
        }
        result
    }

    async fn keep(&mut self, download: &mut Download, content: Bytes) -> Result<Result<(), Loss>, Failure> {
        let (link, is_named_text) = (self.runner.link.clone(), TEXT_ENDINGS.contains(&&*ending_of(&download.name)));
        let cleaning = tokio::task::spawn_blocking(move || {
            let is_text = is_named_text || (!content.contains(&0) && str::from_utf8(&content).is_ok());
            (if is_text { redact_file(content, |text| link.redactor().redact(text)) } else { content }, is_text)
        });
        let (content, is_text) = cleaning.await.map_err(Failure::internal)?;
        // What stands in for a secret may be longer than the secret.
        let size =
            self.record.downloads.iter().map(|earlier| u64::from(earlier.size)).sum::<u64>() + content.len() as u64;
        if size > self.runner.run.download_limit.unwrap_or_default() {
            return Ok(Err(Loss::TooLarge));
        }
        let ending = ending_of(&self.runner.link.redactor().redact(&download.name));
        (download.size, download.redacted) = (content.len() as u32, is_text);
        download.file = self.runner.camera.attach(&ending, content);
        Ok(Ok(()))
    }

    fn explain(&self, loss: Loss) -> String {
        match (loss, self.runner.run.download_limit) {
            (Loss::Refused, None) => "refused; `downloads: {keep: true}` would keep it".to_owned(),
            (Loss::Refused, Some(_)) => "refused; only a written step's input may download".to_owned(),
            (Loss::Foreign, _) => "its host is not in `sites`; add it there".to_owned(),
            (Loss::TooLarge, limit) => format!(
                "the run's downloads would pass {} MiB; raise `downloads.max_mib`",
                limit.unwrap_or_default() >> 20
            ),
            (Loss::TooMany, _) => "the run has kept as many files as it may; split it into several".to_owned(),
            (Loss::Broken, _) => "the site did not send all of it".to_owned(),
            (Loss::Unfinished, _) => "it had not ended when its step did".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_plain_ending_is_taken_from_a_name() {
        for (name, ending) in
            [("a.CSV", "csv"), ("a.txt. ", "txt"), ("a.tar.gz", "gz"), ("a", "bin"), ("a./../x", "bin"), ("a.é", "bin")]
        {
            assert_eq!(super::ending_of(name), ending, "{name}");
        }
    }
}
