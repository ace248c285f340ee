//! A farm's gRPC services as a service calls them, and a node that speaks the real link and has no browser.

use paddock_proto::{
    attach_response::Message, node_service_client::NodeServiceClient, run_service_client::RunServiceClient, *,
};
use paddock_shared::{
    Failure, LINK_VERSION,
    connect::{Connection, LinkTls},
    random_id,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status, Streaming};

use super::{Farm, PATIENCE, RUNTIME};

pub fn connect(server: &str, key: &str) -> Connection {
    LinkTls::default().connect(server, key, &[]).unwrap()
}

pub fn answer<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Failure> {
    RUNTIME.block_on(call).map(Response::into_inner).map_err(Failure::from)
}

/// A run that only opens a page which no simulated node asks for.
pub fn bare_spec() -> RunSpec {
    RunSpec { url: "http://a.test:1/".into(), ..RunSpec::default() }
}

impl Farm {
    pub fn link(&self, key: &str) -> Connection {
        let _runtime = RUNTIME.enter();
        connect(&self.server, key)
    }

    /// Returns the run's id.
    pub fn queue(&self, key: &str, spec: RunSpec) -> Result<String, Failure> {
        let request = SubmitRunRequest { request_id: String::new(), spec: Some(spec) };
        Ok(answer(RunServiceClient::new(self.link(key)).submit_run(request))?.run.unwrap().id)
    }

    pub fn get(&self, key: &str, id: &str) -> Run {
        answer(RunServiceClient::new(self.link(key)).get_run(GetRunRequest { id: id.into() })).unwrap().run.unwrap()
    }
}

pub struct SimulatedNode {
    pub client: NodeServiceClient<Connection>,
    pub offers: mpsc::Sender<AttachRequest>,
    pub incoming: Streaming<AttachResponse>,
}

impl SimulatedNode {
    /// It has no free slot until it is told to [take](Self::take) a run.
    pub fn attach(farm: &Farm, key: &str, hello: AttachRequest) -> Self {
        let (mut client, (offers, outgoing)) = (NodeServiceClient::new(farm.link(key)), mpsc::channel(1024));
        offers.try_send(AttachRequest { link_version: LINK_VERSION, ..hello }).unwrap();
        let incoming = answer(client.attach(ReceiverStream::new(outgoing))).unwrap();
        Self { client, offers, incoming }
    }

    pub fn named(farm: &Farm, key: &str, name: &str) -> Self {
        Self::attach(farm, key, AttachRequest { node: name.into(), ..AttachRequest::default() })
    }

    pub fn offer(&self, free_slots: u32) {
        self.offers.try_send(AttachRequest { free_slots, ..AttachRequest::default() }).unwrap();
    }

    /// The next assignment, with its attempt begun.
    pub fn next(&mut self) -> Result<Assignment, Failure> {
        loop {
            let message = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self.incoming.message()).await });
            if let Some(Message::Assignment(assignment)) = message.expect("no run came")?.unwrap().message {
                answer(
                    self.client.renew_leases(RenewLeasesRequest { leases: Vec::from_iter(assignment.lease.clone()) }),
                )?;
                return Ok(assignment);
            }
        }
    }

    pub fn take(&mut self) -> Assignment {
        self.offer(1);
        self.next().unwrap()
    }

    /// With a file named `1-1.bin`.
    pub fn store(&mut self, run: &Assignment, record: StepRecord) {
        let (lease, files) = (run.lease.clone(), [("1-1.bin".into(), "<script>".into())].into());
        answer(self.client.store_steps(StoreStepsRequest { lease, records: vec![record], files, output: None }))
            .unwrap();
    }

    pub fn pass(&mut self, run: &Assignment) {
        answer(self.client.end_attempt(EndAttemptRequest { lease: run.lease.clone(), ..Default::default() })).unwrap();
    }

    /// Returns the effect's id.
    fn claim_payment(&mut self, run: &Assignment) -> String {
        let (id, kind, action) = (random_id(), EffectKind::Pay.into(), "pay the plumber".to_owned());
        let claim = ClaimEffectRequest {
            lease: run.lease.clone(),
            id: id.clone(),
            step: 1,
            kind,
            action,
            ..Default::default()
        };
        answer(self.client.claim_effect(claim)).map(|_| id).unwrap()
    }

    /// Ends the run with a payment open. Returns the effect's id.
    pub fn leave_unknown(&mut self, run: &Assignment) -> String {
        Some(self.claim_payment(run)).inspect(|_| self.pass(run)).unwrap()
    }

    /// Makes a payment, and leaves a checkpoint after it.
    pub fn confirm(&mut self, run: &Assignment, checkpoint: Checkpoint) {
        let (id, state, checkpoint) = (self.claim_payment(run), EffectState::Confirmed.into(), Some(checkpoint));
        answer(self.client.settle_effect(SettleEffectRequest {
            lease: run.lease.clone(),
            id,
            state,
            why: String::new(),
            checkpoint,
        }))
        .unwrap();
    }
}

pub fn id_of(assignment: &Assignment) -> &str {
    &assignment.lease.as_ref().unwrap().run_id
}
