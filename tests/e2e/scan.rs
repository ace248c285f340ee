//! The public scan, and what a real farm does for reads: groups, projects and an organisation's domains.

use paddock_proto::{page_service_client::PageServiceClient, scan_service_client::ScanServiceClient, *};
use paddock_shared::Failure;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::*;

const OPEN: [&str; 4] = ["--public-scan", "--scan-private", "--scans-an-hour", "100"];

fn scan_for(farm: &Farm, url: &str, forwarded_for: Option<&str>) -> Result<CheckPageResponse, Status> {
    let mut request = tonic::Request::new(ScanPageRequest { url: url.into() });
    request.metadata_mut().append("x-forwarded-for", forwarded_for.unwrap_or("unknown").parse().unwrap());
    let answer = RUNTIME
        .block_on(async { ScanServiceClient::connect(farm.server.clone()).await.unwrap().scan_page(request).await });
    answer.map(|answer| answer.into_inner().scan.unwrap())
}

fn scan(farm: &Farm, url: &str) -> Result<CheckPageResponse, Failure> {
    Ok(scan_for(farm, url, None)?)
}

fn get_scan(farm: &Farm, id: &str) -> Result<CheckPageResponse, Failure> {
    answer(ScanServiceClient::new(farm.link("none")).get_scan(GetScanRequest { id: id.into() }))
        .map(|got| got.scan.unwrap())
}

#[test]
fn a_scan_is_off_until_turned_on_and_private_addresses_need_their_own_flag() {
    let site = Site::page("Intranet");
    assert_eq!(scan(&Farm::start(&[]), &site.url).unwrap_err().reason, Reason::PermissionDenied);
    let farm = Farm::start(&["--public-scan"]);
    let _node = farm.node("n", 1);
    let refusal = scan(&farm, &site.url).unwrap_err();
    assert!(refusal.reason == Reason::AddressRefused && !refusal.message.contains("127.0.0.1"), "{refusal}");

    // The node keeps to the same rule by itself, as it must after a redirect or a second look-up.
    let job = Some(visit::Job::Check(CheckJob { is_scan: true, public_addresses_only: true }));
    let spec = RunSpec { url: site.url.clone(), visit: Some(Visit { job, wait: None }), ..RunSpec::default() };
    let id = farm.queue(API_KEY, spec).unwrap();
    let ended = farm.call(&["watch", &id]).wait().stopped("blocked", "ADDRESS_REFUSED");
    assert!(site.seen().is_empty() && !ended["message"].to_string().contains("127.0.0.1"), "{ended}");
}

#[test]
fn a_stranger_gets_a_scans_report_and_nothing_else() {
    let site = Site::page(
        "<img src=data:,><script>fetch('/graphql', {method: 'POST', body: '{\"query\": \"{ a }\"}'})</script>",
    );
    let farm = Farm::start(&OPEN);
    let _node = farm.node("secret-node-name", 1);
    let printed = farm.workspace.output(&["scan", &site.url, "--server", &farm.server, "--json"]).passed();
    assert_eq!(findings(&printed, "image-alt").len(), 1);
    assert_eq!((site.count("GET /"), site.writes(), withheld(&printed, "held_back").len()), (1, vec![], 1));
    let id = printed["id"].as_str().unwrap();
    let again = get_scan(&farm, id).unwrap();
    let run = again.run.unwrap();
    assert!(again.report.is_some() && [run.node, run.trace_id, run.organisation].iter().all(String::is_empty));

    let members = farm.call(&["check", &site.url]).wait().passed();
    assert_eq!(get_scan(&farm, members["id"].as_str().unwrap()).unwrap_err().reason, Reason::NotFound);
    farm.call(&["get", id]).wait().refused(&["no run with this id"]);
}

#[test]
fn a_scan_stays_out_of_login_account_and_checkout_pages() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/redirect" => redirect("/%41ccount/orders"),
        "/script" => html("<script>setTimeout(() => (location = '/CheckOut'), 100)</script>"),
        "/router" => html("<script>history.pushState(0, '', '/sign-in')</script>"),
        "/framed" => html("<iframe title=a src=/login></iframe>"),
        "/loading" => html("<img src=/logout><img src=/account/logo.png><script>fetch('/account')</script>"),
        _ => html("Members only"),
    });
    let farm = Farm::start(&OPEN);
    let _node = farm.node("n", 1);
    for path in ["/LOGIN", "/%256cogin", "/en/my-account/", "/a/..%2Fcheckout;x"] {
        assert_eq!(scan(&farm, &format!("{}{path}", site.url)).unwrap_err().reason, Reason::PolicyDenied, "{path}");
    }
    for path in ["/redirect", "/script", "/router"] {
        let scanned = scan(&farm, &format!("{}{path}", site.url)).unwrap();
        assert_eq!((scanned.run.unwrap().reason(), scanned.report), (Reason::PolicyDenied, None), "{path}");
    }
    let framed = scan(&farm, &format!("{}/framed", site.url)).unwrap();
    assert!(framed.report.is_some() && framed.visit.unwrap().blocked[0].url.ends_with("/login"));
    assert_eq!(scan(&farm, &format!("{}/loading", site.url)).unwrap().visit.unwrap().blocked_count, 2);
    let paths: Vec<String> = site.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!(paths, ["/redirect", "/script", "/router", "/framed", "/loading", "/account/logo.png"]);
}

/// How many of the scans, made at once through both coordinators, were let in. Each refusal has its wait in seconds.
fn race(farms: [&Farm; 2], url: &str, callers: &[String]) -> (usize, Vec<u64>) {
    let answers: Vec<_> = std::thread::scope(|scope| {
        let calls = callers.iter().zip(farms.iter().cycle());
        let calls: Vec<_> = calls.map(|(caller, farm)| scope.spawn(|| scan_for(farm, url, Some(caller)))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    let wait = |refusal: &Status| {
        assert!(refusal.code() == Code::ResourceExhausted && refusal.message().contains("come back in"), "{refusal}");
        refusal.get_details_retry_info().unwrap().retry_delay.unwrap().as_secs()
    };
    (answers.iter().flatten().count(), answers.iter().filter_map(|answer| answer.as_ref().err()).map(wait).collect())
}

/// Moves every scan that has been counted into the past.
fn age_scans(farm: &Farm, minutes: u32) {
    let script = "for _, key in ipairs(redis.call('KEYS', '*:scans:*')) do for _, id in ipairs(redis.call('ZRANGE', key, 0, -1)) do \
        redis.call('ZINCRBY', key, -60000 * ARGV[1], id) end end";
    ask_redis::<()>(&farm.workspace, &["EVAL", script, "0", &minutes.to_string()]).unwrap();
}

#[test]
fn the_scans_limits_are_atomic_across_coordinators_and_say_when_to_come_back() {
    // A refusal of the document is the cheapest visit there is.
    let site = Site::new(|_| typed("application/pdf", "%PDF"));
    let first =
        Farm::start(&["--public-scan", "--scan-private", "--trusted-proxy", "127.0.0.1", "--all-scans-a-day", "14"]);
    let (second, _node) = (first.another_coordinator(), first.node("n", 2));
    let one_network: Vec<String> = (1..=12).map(|n| format!("192.0.2.{n}, 2001:db8:0:1:{n}::1")).collect();
    let (admitted, waits) = race([&first, &second], &site.url, &one_network);
    assert!(admitted == 3 && waits.iter().all(|wait| (3400..=3600).contains(wait)), "{admitted} {waits:?}");
    for expected in [3, 3, 1] {
        age_scans(&first, 61);
        let (admitted, waits) = race([&first, &second], &site.url, &one_network);
        assert_eq!(admitted, expected);
        assert!(waits.iter().all(|wait| (*wait > 20 * 3600) == (expected == 1)), "{waits:?}");
    }
    let many: Vec<String> = (1..=12).map(|n| format!("198.51.100.{n}")).collect();
    assert_eq!(race([&first, &second], &site.url, &many).0, 4);
    assert_eq!(site.count("GET /"), 14);
    age_scans(&first, 24 * 60);
    assert_eq!(race([&first, &second], &site.url, &one_network[..1]).0, 1);
}

#[test]
fn a_forwarded_address_counts_only_from_a_named_proxy() {
    let site = Site::new(|_| typed("application/pdf", "%PDF"));
    let farm = Farm::start(&["--public-scan", "--scan-private", "--trusted-proxy", "10.0.0.0/8"]);
    let _node = farm.node("n", 2);
    let forged: Vec<String> = (1..=6).map(|n| format!("198.51.100.{n}")).collect();
    assert_eq!((race([&farm, &farm], &site.url, &forged).0, site.count("GET /")), (3, 3));
}

fn read_in_group(farm: &Farm, key: &str, url: &str, request_id: &str, cap: u32) -> Result<ReadPageResponse, Failure> {
    let page = Some(PageRequest { url: url.into(), ..PageRequest::default() });
    let read = Some(ReadJob { text: PageText::None.into(), picture: PagePicture::Screen.into(), part_bytes: 0 });
    let request =
        ReadPageRequest { request_id: request_id.into(), page, read, group: "research".into(), group_cap: cap };
    answer(PageServiceClient::new(farm.link(key)).read_page(request))
}

#[test]
fn a_groups_cap_is_atomic_counts_pictures_and_belongs_to_one_project() {
    let (site, first) = (Site::page("Lamps"), Farm::start(&[]));
    let (second, _node) = (first.another_coordinator(), first.node("n", 2));
    assert_eq!(read_in_group(&first, API_KEY, "ftp://a.test/", "", 1).unwrap_err().reason, Reason::InvalidArgument);
    let opening = read_in_group(&first, API_KEY, &site.url, "opening", 4).unwrap();
    assert!(opening.group_pages_left == Some(3) && opening.picture.starts_with(&[0xff, 0xd8]));
    let answers: Vec<_> = std::thread::scope(|scope| {
        let url = &site.url;
        let read = |farm| scope.spawn(move || read_in_group(farm, API_KEY, url, "", 50));
        let calls: Vec<_> = [&first, &second].repeat(5).into_iter().map(read).collect();
        calls.into_iter().map(|call| call.join().unwrap().map(drop).map_err(|refusal| refusal.reason)).collect()
    });
    assert_eq!(answers.iter().filter(|answer| **answer == Err(Reason::GroupCap)).count(), 7, "{answers:?}");
    assert_eq!(read_in_group(&second, API_KEY, &site.url, "opening", 4).unwrap().picture, opening.picture);
    first.call(&["read", &site.url, "--group", "research"]).wait().stopped("blocked", "GROUP_CAP");
    assert_eq!(site.count("GET /"), 4);

    first.manage(API_KEY, "projects create other");
    let other = first.key("--role member --project other");
    let read =
        first.call_as(&other, &["read", &site.url, "--group", "research", "--picture", "screen"]).wait().passed();
    assert!(
        read["group_pages_left"] == 99 && std::fs::read(read["picture"].as_str().unwrap()).unwrap() == opening.picture
    );
    let part = ["read", "--from", read["id"].as_str().unwrap(), "--part", "1"];
    first.call_as(&first.key("--role member --project default"), &part).wait().refused(&["no run with this id"]);
}

#[test]
fn a_read_is_held_to_its_organisations_domains_and_takes_no_steps_or_secrets() {
    let other = Site::page("Elsewhere");
    let there = other.at("b.test");
    let site = Site::new(move |_| redirect(&there));
    let farm = Farm::start(&[]);
    let _node = farm.node("n", 1);
    farm.manage(API_KEY, "orgs domains --allow a.test");
    let read = farm.call(&["read", &site.url, "--sites", "*"]).wait().stopped("blocked", "SITE_REFUSED");
    assert_says(&read["refused_url"], "b.test");
    for more in ["steps: [{press: Enter}]", "reads: [/pay]", "secrets: {a: {value: b}}"] {
        farm.run(&site, &format!("visit: {{read: {{}}}}\n{more}")).refused(&["empty browser"]);
    }
    assert_eq!((site.seen().len(), other.seen().len()), (1, 0));
}
