//! Submits a run and watches it to its end. It needs the crates `paddock-proto`, `tonic` and `tokio`.
//!
//!     PADDOCK_API_KEY=… cargo run --example submit -- http://127.0.0.1:7400 https://example.com/ "Example Domain"

use paddock_proto::{run_service_client::RunServiceClient, step::Action, watch_run_response::Event, *};
use tonic::{Request, metadata::AsciiMetadataValue, transport::Endpoint};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, server, url, text] = Vec::from_iter(std::env::args()).try_into().map_err(|_| "give SERVER URL TEXT")?;
    let key: AsciiMetadataValue = format!("Bearer {}", std::env::var("PADDOCK_API_KEY")?).parse()?;
    let authorise = move |mut request: Request<()>| {
        request.metadata_mut().insert("authorization", key.clone());
        Ok(request)
    };
    let mut runs = RunServiceClient::with_interceptor(Endpoint::new(server)?.connect().await?, authorise);

    let check = Step { action: Some(Action::Check(Condition { text, ..Default::default() })), ..Default::default() };
    let spec = Some(RunSpec { url, steps: vec![check], ..Default::default() });
    // Name your own job here. A call with the same id, sent again after a timeout, gets the same run.
    let request_id = format!("example-{}", std::time::UNIX_EPOCH.elapsed()?.as_nanos());
    let run = runs.submit_run(SubmitRunRequest { request_id, spec }).await?.into_inner().run.unwrap_or_default();

    let mut events = runs.watch_run(WatchRunRequest { id: run.id, after_sequence: 0 }).await?.into_inner();
    while let Some(WatchRunResponse { event, .. }) = events.message().await? {
        match event {
            Some(Event::Step(step)) => println!("step {}: {:?}", step.step, step.action),
            Some(Event::Ended(run)) => println!("{} {:?}", run.status().as_str_name(), run.message),
            None => {}
        }
    }
    Ok(())
}
