//! Sends step records to the store while the run goes on. They are numbered, and sent again until acknowledged.

use std::sync::Arc;

use paddock_proto::StoreStepsRequest;
use paddock_shared::{
    Failure,
    task::{self, Task},
};
use tokio::sync::mpsc;

use crate::link::Link;

/// A run that is this far ahead of the store waits for it.
const MAX_UNSTORED: usize = 8;
/// A batch with this much in files is joined by no more steps: the next may fill the rest of a message by itself.
const MAX_JOINED_BYTES: usize = 2 << 20;

pub struct Recorder {
    queue: mpsc::Sender<StoreStepsRequest>,
    sending: Task<Result<(), Failure>>,
}

impl Recorder {
    pub fn start(link: Arc<Link>) -> Self {
        let (queue, mut waiting) = mpsc::channel::<StoreStepsRequest>(MAX_UNSTORED);
        let sending = task::spawn(async move {
            while let Some(mut batch) = waiting.recv().await {
                for _ in 0..MAX_UNSTORED {
                    let has_room = batch.files.values().map(|file| file.len()).sum::<usize>() < MAX_JOINED_BYTES;
                    let Some(next) = has_room.then(|| waiting.try_recv().ok()).flatten() else { break };
                    batch.records.extend(next.records);
                    batch.files.extend(next.files);
                    batch.output = next.output.or(batch.output);
                }
                for record in &batch.records {
                    link.boundary("before-record", record.step).await;
                }
                link.store(batch).await?;
            }
            Ok(())
        });
        Self { queue, sending }
    }

    pub async fn push(&self, step: StoreStepsRequest) -> Result<(), Failure> {
        self.queue.send(step).await.map_err(|_| Failure::internal("step records cannot be stored"))
    }

    /// Ends once every record is stored.
    pub async fn finish(self) -> Result<(), Failure> {
        drop(self.queue);
        self.sending.await.map_err(Failure::internal)?
    }
}
