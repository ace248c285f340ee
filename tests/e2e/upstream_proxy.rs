//! Pages and model calls behind a company's proxy.

use std::sync::{Arc, Mutex};

use paddock_shared::task::{self, Task};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::harness::*;

/// An HTTP proxy that wants the login `ada:p@ss-kumquat`, and connects to 127.0.0.1 whatever host it is asked for.
struct Proxy {
    port: u16,
    /// The method and target of each request that had the login.
    asked: Arc<Mutex<Vec<String>>>,
    _serving: Task,
}

async fn serve(client: TcpStream, asked: Arc<Mutex<Vec<String>>>) -> std::io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > 2 {}
    if !head.contains(": Basic YWRhOnBAc3Mta3VtcXVhdA==\r\n") {
        return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n").await;
    }
    let line = head.split(" HTTP/").next().unwrap();
    asked.lock().unwrap().push(line.to_owned());
    let port: u16 = line.rsplit(':').next().unwrap().split('/').next().unwrap().parse().unwrap();
    let mut site = TcpStream::connect(("127.0.0.1", port)).await?;
    match line.starts_with("CONNECT") {
        true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        false => site.write_all(head.as_bytes()).await?,
    }
    tokio::io::copy_bidirectional(&mut client, &mut site).await.map(drop)
}

impl Proxy {
    fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, asked, _runtime) =
            (listener.local_addr().unwrap().port(), Arc::<Mutex<_>>::default(), RUNTIME.enter());
        let noted = asked.clone();
        let serving = task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(client, noted.clone()));
            }
        });
        Self { port, asked, _serving: serving }
    }

    fn url(&self, password: &str) -> String {
        format!("http://ada:{password}@127.0.0.1:{}", self.port)
    }

    fn take_asked(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut *self.asked.lock().unwrap());
        asked.sort();
        asked.dedup();
        asked
    }
}

#[test]
fn pages_and_model_calls_go_through_it_after_the_guard() {
    let (proxy, workspace, excepted) =
        (Proxy::start(), Workspace::new(), Site::start("127.0.0.1", Protocol::Tls, |_| html("")));
    let page = format!(
        "<img src={}/direct><img src=https://inside.test:1/><form method=post><button>Save</button></form>",
        excepted.at("b.test")
    );
    let site = Site::start("127.0.0.1", Protocol::Http2, move |_| html(&page));
    let model = Model::acting(|_| json!({"done": true}));
    let mut command = workspace.command(&site, "steps: [{click: {text: Save}}, {do: Look}]");
    command.args(["--upstream-proxy-except", "b.test,10.0.0.0/8", "--resolve", "inside.test=127.0.0.2"]);
    command.envs([("PADDOCK_UPSTREAM_PROXY", proxy.url("p%40ss-kumquat").as_str()), ("PADDOCK_LOG", "trace")]);
    let ended = model.drive(command);
    ended.passed();
    let expected = [
        format!("CONNECT 127.0.0.1:{}", site.port),
        format!("POST http://127.0.0.1:{}/v1/chat/completions", model.0.port),
    ];
    assert_eq!(proxy.take_asked(), expected);
    assert!(site.count("POST /") == 1 && excepted.count("GET /direct") > 0);
    assert!(site.seen().iter().all(|seen| seen.header("proxy-authorization").is_empty()));
    let everything = workspace.everything_stored() + &ended.stdout + &ended.stderr;
    assert!(!everything.contains("kumquat") && !everything.contains("YWRhOnBAc3M"));

    let flags = ["--upstream-proxy", &proxy.url("p%40ss-kumquat"), "--upstream-proxy-resolves"];
    Process::start(workspace.command(&site, "").args(flags)).wait().passed();
    assert_eq!(
        proxy.take_asked(),
        [format!("CONNECT a.test:{}", site.port), format!("CONNECT b.test:{}", excepted.port)]
    );
}

#[test]
fn a_wrong_login_or_address_is_an_error_that_does_not_repeat_it() {
    let (proxy, workspace, site) = (Proxy::start(), Workspace::new(), Site::page(""));
    let behind = |url: &str| Process::start(workspace.command(&site, "").env("PADDOCK_UPSTREAM_PROXY", url)).wait();
    let (wrong, malformed) = (behind(&proxy.url("kumquat")), behind("socks5://ada:kumquat@127.0.0.1:1"));
    assert_says(&wrong.stopped("failed", "NAVIGATION_FAILED")["message"], "407");
    malformed.refused(&["--upstream-proxy"]);
    let help =
        Process::start(workspace.paddock(&["run", "--help"]).env("PADDOCK_UPSTREAM_PROXY", proxy.url("kumquat")))
            .wait();
    assert!(site.seen().is_empty() && !format!("{wrong:?}{malformed:?}{help:?}").contains("kumquat"));
}
