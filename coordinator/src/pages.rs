//! Page reads and page checks: each is admitted as a run, awaited, and answered from that run's files.

use bytes::Bytes;
use paddock_proto::{visit::Job, *};
use paddock_shared::{Failure, digest, random_id, spec::MAX_KEY_BYTES};
use prost::Message;

use crate::{Farm, auth::Caller};

const USUAL_GROUP_CAP: u32 = 100;
const MAX_GROUP_CAP: u32 = 10_000;

pub fn visit_spec(page: PageRequest, job: Job) -> RunSpec {
    let PageRequest { url, sites, block, resources, resource_hosts, wait } = page;
    let visit = Some(Visit { job: Some(job), wait });
    RunSpec { url, sites, block, resources, resource_hosts, visit, ..RunSpec::default() }
}

impl Farm {
    pub async fn read_page(&self, caller: &Caller, request: ReadPageRequest) -> Result<ReadPageResponse, Failure> {
        let ReadPageRequest { request_id, page, read, group, group_cap } = request;
        let spec = visit_spec(page.unwrap_or_default(), Job::Read(read.unwrap_or_default()));
        let (admitted, group_pages_left) = match (group.as_str(), group_cap) {
            ("", 0) => (self.submit(caller, request_id, spec).await?, None),
            _ => self.submit_in_group(caller, request_id, spec, &group, group_cap).await?,
        };
        let (run, visit) = self.visited(&admitted.id).await?;
        self.find_run(&self.authenticate_again(caller)?, &run.id).await?;
        let (text, picture) =
            tokio::try_join!(self.product(&run, &visit.text_file), self.product(&run, &visit.picture_file))?;
        let text = String::from_utf8_lossy(&text);
        let parts = if visit.text_file.is_empty() { Vec::new() } else { split(&text, visit.part_bytes as usize) };
        Ok(ReadPageResponse {
            markdown: parts.first().copied().unwrap_or_default().to_owned(),
            parts: parts.len() as u32,
            run: Some(run),
            visit: Some(visit),
            picture,
            group_pages_left,
        })
    }

    async fn submit_in_group(
        &self,
        caller: &Caller,
        request_id: String,
        spec: RunSpec,
        group: &str,
        cap: u32,
    ) -> Result<(Run, Option<u32>), Failure> {
        let scope = caller.scope(&self.directory.read(), Role::Member)?;
        if group.is_empty() || group.len() > MAX_KEY_BYTES || cap > MAX_GROUP_CAP {
            let message = format!("`group` has 1 to {MAX_KEY_BYTES} bytes, and `group_cap` is at most {MAX_GROUP_CAP}");
            return Err(Failure::invalid(message).at("group"));
        }
        let group = digest([scope.to_string().as_str(), if scope.is_fork { "fork" } else { "" }, group]);
        let read =
            if request_id.is_empty() { random_id() } else { digest([request_id.as_bytes(), &spec.encode_to_vec()]) };
        let place = self.state.join_group(&group, &read, Some(cap).filter(|cap| *cap > 0), USUAL_GROUP_CAP).await?;
        let admitted = self.submit(caller, request_id, spec).await;
        if place.is_new && admitted.as_ref().is_err_and(|refusal| !refusal.is_maybe_done()) {
            self.state.leave_group(&group, &read).await?;
        }
        Ok((admitted?, Some(place.left)))
    }

    pub async fn page_part(
        &self,
        caller: &Caller,
        request: GetPagePartRequest,
    ) -> Result<GetPagePartResponse, Failure> {
        let stored = self.find_run(caller, &request.run_id).await?;
        let visit = self.visit_of(&stored).await?;
        if visit.text_file.is_empty() {
            return Err(
                Failure::invalid("this run has no text; give the id of a page read that has passed").at("run_id")
            );
        }
        let text = self.product(&stored.run.unwrap_or_default(), &visit.text_file).await?;
        let text = String::from_utf8_lossy(&text);
        let parts = split(&text, visit.part_bytes as usize);
        match request.part.checked_sub(1).and_then(|index| parts.get(index as usize)) {
            Some(part) => Ok(GetPagePartResponse { markdown: (*part).to_owned(), parts: parts.len() as u32 }),
            None => Err(Failure::invalid(format!("the text has {} parts, counted from 1", parts.len())).at("part")),
        }
    }

    pub async fn check_page(&self, caller: &Caller, request: CheckPageRequest) -> Result<CheckPageResponse, Failure> {
        let spec = visit_spec(request.page.unwrap_or_default(), Job::Check(CheckJob::default()));
        let admitted = self.submit(caller, request.request_id, spec).await?;
        let checked = self.checked(&admitted.id).await?;
        self.find_run(&self.authenticate_again(caller)?, &admitted.id).await.map(|_| checked)
    }

    /// Waits for the run to end. The caller has made sure that it may be seen.
    pub async fn checked(&self, id: &str) -> Result<CheckPageResponse, Failure> {
        let (run, visit) = self.visited(id).await?;
        let report = self.check_report(&run, &visit).await?;
        Ok(CheckPageResponse { run: Some(run), visit: Some(visit), report })
    }

    pub async fn check_report(&self, run: &Run, visit: &VisitRecord) -> Result<Option<CheckReport>, Failure> {
        let report = Some(self.product(run, &visit.report_file).await?).filter(|report| !report.is_empty());
        report.map(|report| json::decode(&report)).transpose().map_err(Failure::internal)
    }

    /// Waits for the run to end, which its time in the queue and its budget both bound.
    async fn visited(&self, id: &str) -> Result<(Run, VisitRecord), Failure> {
        let mut news = self.watchers.subscribe(id);
        loop {
            news.mark_unchanged();
            let lost = || Failure::new(Reason::Unavailable, "the farm has lost the run; send the call again");
            let stored = self.stored_run(id).await?.ok_or_else(lost)?;
            if let Some(run) = stored.run.as_ref().filter(|run| run.end_time.is_some()) {
                return Ok((run.clone(), self.visit_of(&stored).await?));
            }
            self.next_news(&mut news).await?;
        }
    }

    /// Of the run's last record.
    async fn visit_of(&self, StoredRun { run, record_attempts, .. }: &StoredRun) -> Result<VisitRecord, Failure> {
        let (Some(run), Some(last)) = (run, record_attempts.len().checked_sub(1)) else {
            return Ok(VisitRecord::default());
        };
        Ok(self
            .records(&run.id, record_attempts, last, 1)
            .await?
            .pop()
            .and_then(|record| record.visit)
            .unwrap_or_default())
    }

    /// Empty if the visit made no such file.
    async fn product(&self, run: &Run, name: &str) -> Result<Bytes, Failure> {
        if name.is_empty() { Ok(Bytes::new()) } else { self.store.file(&run.id, name).await }
    }
}

/// Parts of at most `most` bytes. Each ends at the best break in its second half: a paragraph's, a line's or a word's.
fn split(mut text: &str, most: usize) -> Vec<&str> {
    let (mut parts, most) = (Vec::new(), most.max(char::MAX_LEN_UTF8));
    while text.len() > most {
        let room = &text[..text.floor_char_boundary(most)];
        let mut breaks = ["\n\n", "\n", " "].into_iter().filter_map(|gap| Some(room.rfind(gap)? + gap.len()));
        let (part, rest) = text.split_at(breaks.find(|end| *end > most / 2).unwrap_or(room.len()));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    #[test]
    fn parts_fit_and_join_into_the_whole() {
        for text in ["", "語😀".repeat(50).as_str(), &"one two\nthree\n\n".repeat(40), &"\n".repeat(99)] {
            for most in 4..40 {
                let parts = super::split(text, most);
                assert!(parts.concat() == text && parts.iter().all(|part| part.len() <= most), "{most} {text}");
            }
        }
    }
}
