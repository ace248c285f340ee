//! Every call of the API, made by every kind of caller.

use std::collections::{BTreeMap, BTreeSet};

use paddock_proto::{node_service_client::NodeServiceClient, *};
use paddock_shared::{
    Failure,
    connect::{LinkTls, PROJECT_HEADER},
};
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};

use crate::harness::*;

/// Each caller's letter, and the flags that make its key. `?` has a key that nobody issued.
const CALLERS: [(char, &str); 8] = [
    ('X', "--org other --role admin"),
    ('P', "--org acme --role member --project elsewhere"),
    ('F', "--org acme --role member --fork"),
    ('V', "--org acme --role viewer"),
    ('M', "--org acme --role member"),
    ('A', "--org acme --role admin"),
    ('O', "--role operator"),
    ('N', "--role node"),
];

/// A call about `acme/default`, who gets an answer, and the request. In that, `$who` is the caller's letter in lower
/// case, and the other variables are things of acme's: a run, and for each caller an effect and a key.
const TABLE: &[(&str, &str, &str)] = &[
    ("RunService/SubmitRun", "FMA", r#"{"spec": {"url": "http://a.test:1/"}}"#),
    ("RunService/GetRun", "VMA", r#"{"id": "$run"}"#),
    ("RunService/ListRuns", "FVMA", "{}"),
    ("RunService/WatchRun", "VMA", r#"{"id": "$run"}"#),
    ("RunService/CancelRun", "MA", r#"{"id": "$run"}"#),
    ("RunService/ListRuns", "O", r#"{"filter": {"whole_farm": true}}"#),
    ("RunService/CancelRuns", "FMA", r#"{"filter": {"site": "b.test"}}"#),
    ("RunService/CancelRuns", "O", r#"{"filter": {"organisation": "other"}}"#),
    ("RunService/ListSteps", "VMA", r#"{"run_id": "$run"}"#),
    ("RunService/GetFile", "VMA", r#"{"run_id": "$run", "name": "1-1.bin"}"#),
    // No node is there to visit a page, so these ask for what cannot be, which only those who may call are told.
    ("PageService/ReadPage", "FMA", r#"{"page": {"url": "ftp://a.test/"}, "group": "g"}"#),
    ("PageService/CheckPage", "FMA", r#"{"page": {"url": "ftp://a.test/"}}"#),
    ("PageService/GetPagePart", "VMA", r#"{"run_id": "$run", "part": 1}"#),
    // The scan is off, whatever the key.
    ("ScanService/ScanPage", "", r#"{"url": "http://a.test:1/"}"#),
    ("ScanService/GetScan", "", r#"{"id": "$run"}"#),
    ("SecretService/SaveSecret", "MA", r#"{"name": "$who", "secret": {"value": "v", "sites": ["a.test"]}}"#),
    ("SecretService/ListSecrets", "MA", "{}"),
    ("SecretService/DeleteSecret", "MA", r#"{"name": "$who", "kind": "SAVED_KIND_SECRET"}"#),
    ("AdminService/GetCaller", "XPFVMAO", "{}"),
    ("AdminService/ListOrganisations", "XPFVMAO", "{}"),
    ("AdminService/CreateOrganisation", "O", r#"{"name": "$who"}"#),
    ("AdminService/DeleteOrganisation", "O", r#"{"name": "o"}"#),
    ("AdminService/SetDomains", "AO", r#"{"organisation": "acme", "domains": {"blocked": ["c.test"]}}"#),
    ("AdminService/CreateProject", "AO", r#"{"organisation": "acme", "name": "$who"}"#),
    ("AdminService/DeleteProject", "AO", r#"{"organisation": "acme", "name": "a"}"#),
    ("AdminService/CreateKey", "AO", r#"{"label": "l", "grant": {"role": "ROLE_ADMIN", "organisation": "acme"}}"#),
    ("AdminService/CreateKey", "O", r#"{"label": "l", "grant": {"role": "ROLE_OPERATOR"}}"#),
    ("AdminService/CreateKey", "O", r#"{"label": "l", "grant": {"role": "ROLE_NODE", "organisation": "acme"}}"#),
    ("AdminService/ListKeys", "AO", r#"{"organisation": "acme"}"#),
    ("AdminService/RevokeKey", "AO", r#"{"id": "$key"}"#),
    ("AdminService/SetMember", "AO", r#"{"member": {"subject": "$who", "grant": {"role": "ROLE_VIEWER"}}}"#),
    ("AdminService/SetMember", "O", r#"{"member": {"subject": "o", "grant": {"role": "ROLE_OPERATOR"}}}"#),
    ("AdminService/ListMembers", "AO", r#"{"organisation": "acme"}"#),
    ("AdminService/RemoveMember", "AO", r#"{"subject": "$who", "organisation": "acme"}"#),
    ("AdminService/RemoveMember", "O", r#"{"subject": "o", "operator": true}"#),
    ("AdminService/ListAuditEvents", "AO", r#"{"organisation": "acme"}"#),
    ("OperatorService/ListUnknownEffects", "PFVMAO", "{}"),
    ("OperatorService/ResolveEffect", "AO", r#"{"id": "$effect", "happened": true, "by": "b", "why": "w"}"#),
    ("OperatorService/RotateVault", "O", "{}"),
    ("FleetService/GetFleet", "O", "{}"),
    ("FleetService/CordonNode", "O", r#"{"name": "holder"}"#),
    ("FleetService/DrainNode", "O", r#"{"name": "holder"}"#),
    ("FleetService/SetPause", "O", r#"{"organisation": "acme"}"#),
    ("FleetService/CapSite", "O", r#"{"site": "a.test", "max_running": 1}"#),
    ("FleetService/SetQuota", "O", r#"{"organisation": "acme", "quota": {"weight": 2}}"#),
    ("NodeService/Attach", "N", r#"{"node": "n", "link_version": $link}"#),
    ("NodeService/RenewLeases", "N", r#"{"leases": [$lease]}"#),
    // The lease is another node's, with its proof.
    ("NodeService/ClaimEffect", "", r#"{"lease": $lease, "id": "$run", "step": 1, "kind": "EFFECT_KIND_PAY"}"#),
    ("NodeService/SettleEffect", "", r#"{"lease": $lease, "id": "$run", "state": "EFFECT_STATE_NOT_SENT"}"#),
    ("NodeService/StoreSteps", "", r#"{"lease": $lease, "records": [{"number": 1, "attempt": 1}]}"#),
    ("NodeService/CallModel", "", r#"{"lease": $lease}"#),
    ("NodeService/GetRecording", "", r#"{"lease": $lease, "step": 1}"#),
    ("NodeService/PutRecording", "", r#"{"lease": $lease, "step": 1}"#),
    ("NodeService/GetSession", "", r#"{"lease": $lease}"#),
    ("NodeService/PutSession", "", r#"{"lease": $lease}"#),
    ("NodeService/EndAttempt", "", r#"{"lease": $lease}"#),
];

fn methods() -> BTreeMap<String, MethodDescriptor> {
    let pool = DescriptorPool::decode(DESCRIPTORS).unwrap();
    let methods = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    methods.map(|method| (format!("{}/{}", method.parent_service().name(), method.name()), method)).collect()
}

/// On the wire, every kind of call is a stream each way.
fn call(farm: &Farm, key: &str, method: &MethodDescriptor, request: &str) -> Result<(), Failure> {
    let request =
        DynamicMessage::deserialize(method.input(), &mut serde_json::Deserializer::from_str(request)).unwrap();
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name()).parse().unwrap();
    RUNTIME.block_on(async {
        let link = LinkTls::default().connect(&farm.server, key, &[(PROJECT_HEADER, "acme/default")]).unwrap();
        let (mut grpc, codec) = (tonic::client::Grpc::new(link), tonic_prost::ProstCodec::<_, ()>::default());
        grpc.ready().await.unwrap();
        let replies = grpc.streaming(tonic::Request::new(futures::stream::iter([request])), path, codec).await?;
        Ok(replies.into_inner().message().await.map(drop)?)
    })
}

#[test]
fn the_table_has_every_call() {
    let listed: BTreeSet<String> = TABLE.iter().map(|(name, ..)| name.to_string()).collect();
    assert_eq!(listed, methods().into_keys().collect());
}

#[test]
fn each_call_answers_only_those_that_the_table_names() {
    let (farm, methods) = (Farm::start(&["--lease-time", "10m"]), methods());
    for command in ["orgs create acme", "orgs create other", "projects create elsewhere --org acme"] {
        farm.manage(API_KEY, command);
    }
    let mut keys: BTreeMap<char, String> = CALLERS.iter().map(|(who, flags)| (*who, farm.key(flags))).collect();
    keys.insert('?', "pdk_0123456789ab_never_issued".to_owned());

    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "holder");
    let start = |node: &mut SimulatedNode| farm.queue(&keys[&'M'], bare_spec()).map(|_| node.take()).unwrap();
    let run = start(&mut node);
    node.store(&run, StepRecord { number: 1, attempt: 1, ..Default::default() });
    node.pass(&run);
    let [admins, operators] = [(); 2].map(|()| {
        let run = start(&mut node);
        (node.leave_unknown(&run), farm.key("--org acme --role viewer")[..16].to_owned())
    });
    let live = start(&mut node);
    let Lease { run_id, token, proof } = live.lease.clone().unwrap();
    let lease = serde_json::json!({"run_id": run_id, "token": token, "proof": proof}).to_string();

    let trail = || {
        let request = ListAuditEventsRequest { page_size: 1, ..Default::default() };
        answer(admin_service_client::AdminServiceClient::new(farm.link(API_KEY)).list_audit_events(request)).unwrap()
    };
    for (name, allowed, request) in TABLE {
        let call_as = |who: char| {
            let (effect, key) = if who == 'O' { &operators } else { &admins };
            let request = request.replace("$who", &who.to_lowercase().to_string()).replace("$run", id_of(&run));
            let request = request.replace("$effect", effect).replace("$key", key).replace("$lease", &lease);
            call(
                &farm,
                &keys[&who],
                &methods[*name],
                &request.replace("$link", &paddock_shared::LINK_VERSION.to_string()),
            )
        };
        let before = trail();
        for &who in keys.keys().filter(|who| !allowed.contains(**who)) {
            let expected: &[Reason] = match (who, name.starts_with("NodeService")) {
                _ if name.starts_with("ScanService") => &[Reason::PermissionDenied],
                ('N', true) => &[Reason::LeaseLost],
                ('?' | 'N', _) | (_, true) => &[Reason::Unauthenticated],
                _ => &[Reason::PermissionDenied, Reason::NotFound],
            };
            let refusal = call_as(who).err();
            assert!(refusal.as_ref().is_some_and(|it| expected.contains(&it.reason)), "{name} by {who}: {refusal:?}");
        }
        assert_eq!(trail(), before, "a refused {name} changed something");
        for who in allowed.chars() {
            let expected = name.starts_with("PageService").then_some(Reason::InvalidArgument);
            assert_eq!(call_as(who).err().map(|refusal| refusal.reason), expected, "{name} by {who}");
        }
    }

    let renew = |key: &str, lease: Lease| {
        let request = RenewLeasesRequest { leases: vec![lease] };
        answer(NodeServiceClient::new(farm.link(key)).renew_leases(request)).unwrap().renewals[0].remaining.is_some()
    };
    let lease = live.lease.unwrap();
    assert!(!renew(&keys[&'N'], lease.clone()) && !renew(NODE_TOKEN, Lease { proof: String::new(), ..lease.clone() }));
    assert!(renew(NODE_TOKEN, lease));
}
