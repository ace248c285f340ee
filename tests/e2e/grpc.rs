//! The API, as a service would call it.

use paddock_proto::{run_service_client::RunServiceClient, watch_run_response::Event, *};
use paddock_shared::{Failure, connect::Connection};
use tonic::Code;

use crate::harness::*;

fn runs(farm: &Farm) -> RunServiceClient<Connection> {
    RunServiceClient::new(farm.link(API_KEY))
}

fn request(id: &str, site: &Site) -> SubmitRunRequest {
    let step = Step { action: Some(step::Action::Press("Tab".into())), ..Step::default() };
    SubmitRunRequest {
        request_id: id.into(),
        spec: Some(RunSpec { url: site.url.clone(), steps: vec![step], ..RunSpec::default() }),
    }
}

async fn events(client: &mut RunServiceClient<Connection>, id: &str, after_sequence: u32) -> Vec<WatchRunResponse> {
    futures::TryStreamExt::try_collect(
        client.watch_run(WatchRunRequest { id: id.into(), after_sequence }).await.unwrap().into_inner(),
    )
    .await
    .unwrap()
}

fn refusal<T: std::fmt::Debug>(reply: Result<T, tonic::Status>) -> (Code, Reason) {
    let status = reply.unwrap_err();
    (status.code(), Failure::from(status).reason)
}

#[test]
fn a_run_is_submitted_once_watched_from_any_point_and_fetched() {
    let (farm, site) = (Farm::start(&[]), Site::page("hello"));
    let (mut client, _node) = (runs(&farm), farm.node("only", 1));
    RUNTIME.block_on(async {
        let mut traced = tonic::Request::new(request("one", &site));
        traced
            .metadata_mut()
            .insert("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".parse().unwrap());
        let run = client.submit_run(traced).await.unwrap().into_inner().run.unwrap();
        assert_eq!(run.trace_id, "0af7651916cd43dd8448eb211c80319c");
        let all = events(&mut client, &run.id, 0).await;
        assert_eq!(all.iter().map(|event| event.sequence).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(matches!(&all[2].event, Some(Event::Ended(ended)) if ended.status() == RunStatus::Passed));
        assert_eq!(events(&mut client, &run.id, 1).await, all[1..]);
        assert!(events(&mut client, &run.id, 3).await.is_empty());

        assert_eq!(client.submit_run(request("one", &site)).await.unwrap().into_inner().run.unwrap().id, run.id);
        let mut other = request("one", &site);
        other.spec.as_mut().unwrap().steps.clear();
        assert_eq!(refusal(client.submit_run(other).await), (Code::AlreadyExists, Reason::RequestIdReused));

        let first = client
            .list_steps(ListStepsRequest { run_id: run.id.clone(), page_size: 1, page_token: String::new() })
            .await
            .unwrap()
            .into_inner();
        let second = client
            .list_steps(ListStepsRequest { run_id: run.id.clone(), page_size: 1, page_token: first.next_page_token })
            .await
            .unwrap()
            .into_inner();
        assert_eq!((second.steps[0].action.as_str(), second.next_page_token.as_str()), ("press Tab", ""));
        let picture = |name: &str| GetFileRequest { run_id: run.id.clone(), name: name.into() };
        assert!(
            client
                .get_file(picture(&second.steps[0].after))
                .await
                .unwrap()
                .into_inner()
                .content
                .starts_with(&[0xff, 0xd8])
        );
        assert_eq!(refusal(client.get_file(picture("../1-1.json")).await), (Code::NotFound, Reason::NotFound));
    });
    assert_eq!(site.count("GET /"), 1);
}

#[test]
fn queued_runs_are_sealed_listed_in_pages_cancelled_and_kept_through_a_restart() {
    let (mut farm, site) = (Farm::start(&[]), Site::page("hello"));
    let mut client = runs(&farm);
    let ids: Vec<String> = RUNTIME.block_on(async {
        let mut ids = Vec::new();
        for _ in 0..5 {
            let mut request = request("", &site);
            let secret =
                Secret { source: Some(secret::Source::Value("sealed-while-queued".into())), ..Secret::default() };
            request.spec.as_mut().unwrap().secrets.insert("pin".into(), secret);
            ids.push(client.submit_run(request).await.unwrap().into_inner().run.unwrap().id);
        }
        assert_eq!(
            client.cancel_run(CancelRunRequest { id: ids.remove(2) }).await.unwrap().into_inner().run.unwrap().status(),
            RunStatus::Cancelled
        );
        let (mut listed, mut request) = (
            Vec::new(),
            ListRunsRequest {
                filter: Some(RunFilter {
                    status: RunStatus::Queued.into(),
                    site: "a.test".into(),
                    ..Default::default()
                }),
                page_size: 3,
                ..Default::default()
            },
        );
        for size in [3, 1] {
            let page = client.list_runs(request.clone()).await.unwrap().into_inner();
            assert_eq!(page.runs.len(), size);
            listed.extend(page.runs.into_iter().map(|run| run.id));
            request.page_token = page.next_page_token;
        }
        assert!(request.page_token.is_empty() && ids.iter().all(|id| listed.contains(id)));
        request.page_token = "nonsense".into();
        assert_eq!(refusal(client.list_runs(request).await), (Code::InvalidArgument, Reason::InvalidArgument));
        ids
    });
    let spec = format!("paddock1:spec:{}", ids[0]);
    assert!(ask_redis::<bool>(&farm.workspace, &["EXISTS", &spec]).unwrap());
    assert!(!farm.workspace.everything_stored().contains("sealed-while-queued"));

    farm.restart_coordinator();
    let _node = farm.node("late", 2);
    ids.iter().for_each(|id| drop(farm.call(&["watch", id]).wait().passed()));
    assert_eq!(site.count("GET /"), 4);
    assert!(!ask_redis::<bool>(&farm.workspace, &["EXISTS", &spec]).unwrap(), "a run's secrets go when it ends");
}

#[test]
fn a_running_run_is_cancelled_and_its_slot_serves_the_next() {
    let (farm, site) = (Farm::start(&[]), Site::new(|seen| if seen.earlier == 0 { never() } else { html("") }));
    let _node = farm.node("only", 1);
    let caller = farm.submit(&site, "");
    site.wait_for("GET /");
    let id = farm.call(&["list", "--status", "running"]).wait().results()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(farm.call(&["cancel", &id]).wait().results()[0]["status"], "cancelled");
    caller.wait().stopped("cancelled", "CANCELLED");
    farm.run(&site, "").passed();
}

#[test]
fn a_node_with_the_wrong_key_exits_and_says_so() {
    let farm = Farm::start(&[]);
    Process::start(farm.node_command("stranger").env("PADDOCK_NODE_TOKEN", API_KEY))
        .wait()
        .refused(&["PADDOCK_NODE_TOKEN"]);
}

#[test]
fn a_watcher_that_takes_nothing_holds_up_no_other() {
    let farm = Farm::start(&["--lease-time", "10m"]);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "n");
    let (id, run) = (farm.queue(API_KEY, bare_spec()).unwrap(), node.take());
    let record = |number| StepRecord { number, attempt: 1, why: "w".repeat(500), ..StepRecord::default() };
    node.store(&run, record(1));
    let narrow = tonic::transport::Endpoint::new(farm.server.clone()).unwrap().initial_stream_window_size(100);
    let mut watch = tonic::Request::new(WatchRunRequest { id: id.clone(), after_sequence: 0 });
    watch.metadata_mut().insert("authorization", format!("Bearer {API_KEY}").parse().unwrap());
    let _stalled = answer(RunServiceClient::new(RUNTIME.block_on(narrow.connect()).unwrap()).watch_run(watch)).unwrap();
    node.store(&run, record(2));
    node.leave_unknown(&run);
    farm.call(&["watch", &id]).wait().stopped("unknown", "EFFECT_UNKNOWN");
}
