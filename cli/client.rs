//! A caller's way to a farm: a real one, or a private one that lasts as long as the command.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use bytes::Bytes;
use paddock_proto::{
    admin_service_client::AdminServiceClient, fleet_service_client::FleetServiceClient,
    operator_service_client::OperatorServiceClient, page_service_client::PageServiceClient,
    run_service_client::RunServiceClient, secret_service_client::SecretServiceClient, watch_run_response::Event, *,
};
use paddock_shared::{
    Failure,
    connect::{Connection, FORK_HEADER, PROJECT_HEADER},
    is_id,
    notation::to_json,
    task::{Backoff, answered_within},
};
use tonic::{Response, Status};

use crate::{
    fork,
    options::{FarmOptions, ListenOptions, OperatorOptions, key_from_environment},
    private::{Capacity, DataDir, PrivateFarm},
    terminal,
};

/// How long a call is sent again while the farm does not answer.
const CALL_PATIENCE: Duration = Duration::from_secs(5);
/// The same for a run that is under way: long enough for a coordinator or Redis to restart.
const WATCH_PATIENCE: Duration = Duration::from_secs(60);
/// A page of runs may hold large outputs.
const MAX_REPLY_BYTES: usize = 1 << 30;

/// `ask!(client.admin.list_keys(request))` is [`Client::call`] on that service's method.
macro_rules! ask {
    ($client:ident.$service:ident.$method:ident($request:expr)) => {{
        let request = $request;
        $client.call(async || $client.$service().$method(Clone::clone(&request)).await).await
    }};
}
pub(crate) use ask;

pub struct Client {
    /// As --project gave it.
    pub project: String,
    is_json: bool,
    server: String,
    connection: Connection,
    private: Option<PrivateFarm>,
    data_dir: Option<PathBuf>,
}

impl Client {
    pub async fn open(
        options: &FarmOptions,
        operator: &OperatorOptions,
        capacity: Option<Capacity>,
    ) -> anyhow::Result<Self> {
        let data_dir = options.local.data_dir.clone();
        let (server, key, private) = match &options.server {
            Some(server) => (server.clone(), key_from_environment("PADDOCK_API_KEY", "the farm's key")?, None),
            None => {
                let folder = DataDir::open(data_dir.as_deref())?;
                let farm = PrivateFarm::start(
                    &folder,
                    operator,
                    &ListenOptions::any_loopback_port(),
                    Default::default(),
                    capacity,
                )
                .await?;
                (farm.server.clone(), farm.key.clone(), Some(farm))
            }
        };
        let project = options.project.clone().unwrap_or_default();
        let headers = Vec::from_iter(
            [(PROJECT_HEADER, project.as_str())]
                .into_iter()
                .chain(fork::is_in_forks_ci().then_some((FORK_HEADER, "true"))),
        );
        let tls = if private.is_some() { &Default::default() } else { &options.tls };
        let connection = tls.connect(&server, &key, &headers)?;
        Ok(Self { project, is_json: options.local.json, connection, server, private, data_dir })
    }

    /// For commands that start no run.
    pub async fn with<T>(
        options: &FarmOptions,
        work: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let client = Self::open(options, &OperatorOptions::defaults()?, None).await?;
        let result = work(&client).await;
        client.close().await;
        result
    }

    /// The same for a command whose only exit codes are zero and an error's.
    pub async fn manage(
        options: &FarmOptions,
        work: impl AsyncFnOnce(&Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<u8> {
        Self::with(options, work).await.map(|()| 0)
    }

    pub async fn close(self) {
        if let Some(farm) = self.private {
            farm.stop().await;
        }
    }

    pub fn runs(&self) -> RunServiceClient<Connection> {
        RunServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn admin(&self) -> AdminServiceClient<Connection> {
        AdminServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn pages(&self) -> PageServiceClient<Connection> {
        PageServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn fleet(&self) -> FleetServiceClient<Connection> {
        FleetServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn secrets(&self) -> SecretServiceClient<Connection> {
        SecretServiceClient::new(self.connection.clone())
    }

    pub fn operator(&self) -> OperatorServiceClient<Connection> {
        OperatorServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    /// Sends an idempotent call until the farm answers, for a while.
    pub async fn call<T>(&self, call: impl AsyncFn() -> Result<Response<T>, Status>) -> Result<T, Failure> {
        answered_within(CALL_PATIENCE, || call()).await.map_err(|failure| self.name_farm(failure))
    }

    /// The same for a call that lasts as long as its run. The while begins when the call first breaks.
    pub async fn call_patiently<T>(&self, call: impl AsyncFn() -> Result<Response<T>, Status>) -> Result<T, Failure> {
        match call().await.map_err(Failure::from) {
            Err(failure) if failure.is_maybe_done() => self.call(call).await,
            answer => answer.map(Response::into_inner),
        }
    }

    /// Prints a message of the API, or `text` in its place for people.
    pub fn show(&self, message: &impl Described, text: &str) {
        if self.is_json { terminal::print_json(&to_json(message)) } else { terminal::print(text) }
    }

    /// The same for one line that has not been made inert.
    pub fn show_line(&self, message: &impl Described, line: &str) {
        self.show(message, &terminal::inert(line));
    }

    /// For a change that has nothing to show.
    pub fn done(&self, words: &str) {
        if !self.is_json {
            terminal::print(words);
        }
    }

    fn name_farm(&self, failure: Failure) -> Failure {
        if !failure.is_maybe_done() {
            return failure;
        }
        Failure::new(
            failure.reason,
            format!("the farm at {} does not answer ({failure}); check that it is running", self.server),
        )
    }

    /// Follows a run to its end, through broken links. `after` is the last sequence number seen, and is kept up.
    pub async fn watch(&self, id: &str, after: &mut u32, mut on_step: impl FnMut(StepRecord)) -> Result<Run, Failure> {
        let (mut heard, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let mut was_connected = false;
            let following = async {
                let mut events = self
                    .runs()
                    .watch_run(WatchRunRequest { id: id.to_owned(), after_sequence: *after })
                    .await?
                    .into_inner();
                let opened = Instant::now();
                loop {
                    let event = events.message().await;
                    was_connected |= event.is_ok() || opened.elapsed() > CALL_PATIENCE;
                    match event? {
                        Some(WatchRunResponse { event: Some(Event::Ended(run)), .. }) => return Ok(run),
                        Some(WatchRunResponse { event: Some(Event::Step(step)), sequence }) => {
                            (on_step(step), *after = sequence).1
                        }
                        Some(_) => {}
                        None => {
                            return Ok(self
                                .runs()
                                .get_run(GetRunRequest { id: id.to_owned() })
                                .await?
                                .into_inner()
                                .run
                                .unwrap_or_default());
                        }
                    }
                }
            };
            let ended: Result<Run, Failure> = following.await;
            if was_connected {
                (heard, backoff) = (Instant::now(), Backoff::default());
            }
            match ended {
                Err(failure) if failure.is_maybe_done() && heard.elapsed() < WATCH_PATIENCE => backoff.pause().await,
                ended => return ended.map_err(|failure| self.name_farm(failure)),
            }
        }
    }

    pub async fn steps(&self, id: &str) -> Result<Vec<StepRecord>, Failure> {
        let (mut steps, mut request) =
            (Vec::new(), ListStepsRequest { run_id: id.to_owned(), page_size: u32::MAX, page_token: String::new() });
        loop {
            let page = ask!(self.runs.list_steps(request.clone()))?;
            steps.extend(page.steps);
            if page.next_page_token.is_empty() {
                return Ok(steps);
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn file(&self, run: &str, name: &str) -> Result<Bytes, Failure> {
        Ok(ask!(self.runs.get_file(GetFileRequest { run_id: run.to_owned(), name: name.to_owned() }))?.content)
    }

    /// Replaces the names of a record's files with paths on this machine, fetching them from a real farm.
    pub async fn localise(&self, run: &str, record: &mut StepRecord) -> anyhow::Result<()> {
        let downloads = record.downloads.iter_mut().map(|download| &mut download.file);
        for name in [&mut record.before, &mut record.after].into_iter().chain(downloads).filter(|name| !name.is_empty())
        {
            let path = match &self.private {
                Some(farm) => paddock_coordinator::run_file_path(&farm.store, run, name),
                None => self.fetch(run, name).await?,
            };
            *name = path.display().to_string();
        }
        Ok(())
    }

    /// Where a run's file is on this machine, given its content.
    pub fn keep(&self, run: &str, name: &str, content: &[u8]) -> anyhow::Result<PathBuf> {
        if let Some(farm) = &self.private {
            return Ok(paddock_coordinator::run_file_path(&farm.store, run, name));
        }
        let path = self.fetched_path(run, name)?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    pub fn fetched_path(&self, run: &str, name: &str) -> anyhow::Result<PathBuf> {
        anyhow::ensure!(is_id(run) && !name.contains('/'), "the farm named a file that is not one");
        let folder = DataDir::open(self.data_dir.as_deref())?.fetched().join(run);
        std::fs::create_dir_all(&folder)?;
        Ok(folder.join(name))
    }

    async fn fetch(&self, run: &str, name: &str) -> anyhow::Result<PathBuf> {
        let path = self.fetched_path(run, name)?;
        if !path.exists() {
            std::fs::write(&path, self.file(run, name).await?)?;
        }
        Ok(path)
    }
}
