//! Paying runs that keep coming while something befalls the farm, and the proof that each paid once and kept its records.

use std::{collections::HashSet, sync::Mutex};

use paddock_shared::task::{self, Task};
use serde_json::Value;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{Farm, Process, RUNTIME, Site, html, run_file};

pub struct Payments {
    pub site: Site,
    caller: Process,
    count: usize,
}

impl Payments {
    pub fn start(farm: &Farm, count: usize) -> Self {
        let paid = Mutex::new(HashSet::new());
        let site = Site::new(move |seen| match (seen.line().as_str(), seen.field("order")) {
            ("POST /pay", order) => Some(html("Paid")).inspect(|_| _ = paid.lock().unwrap().insert(order)).unwrap(),
            ("GET /orders", order) => html(if paid.lock().unwrap().contains(&order) { "Paid" } else { "Open" }),
            (_, order) => {
                html(format!("<form method=post action='/pay?order={order}'><button>Pay now</button></form>"))
            }
        });
        let file = |order| {
            let pay = format!(
                "{{click: {{text: Pay now}}, expect: {{text: Paid}}, verify: {{goto: '/orders?order={order}', text: Paid}}}}"
            );
            let file = run_file(&site, &format!("effect_key: order-{order}\nsteps: [{pay}]"));
            farm.workspace.file(file.replacen("/\n", &format!("/?order={order}\n"), 1))
        };
        let files: Vec<String> = (0..count).map(file).collect();
        let caller = Process::start(farm.command_as(super::API_KEY, &["run", "--concurrency", "4"]).args(files));
        Self { site, caller, count }
    }

    pub fn wait_for(&self, payments: usize) {
        super::wait_until("more orders are paid", || self.site.count("POST /pay") >= payments);
    }

    /// The results, of which none has paid twice, passed without paying, or lost a record or a picture.
    pub fn judge(self) -> Vec<Value> {
        let ended = self.caller.wait();
        let results = ended.results();
        let paid: Vec<String> = self.site.all("POST /pay").iter().map(|seen| seen.field("order")).collect();
        assert_eq!(paid.iter().collect::<HashSet<_>>().len(), paid.len(), "an order was paid twice: {paid:?}");
        assert_eq!(results.len(), self.count, "{}", ended.stderr);
        let passed = results.iter().filter(|result| result["status"] == "passed").count();
        assert!(
            passed <= paid.len()
                && paid.len() <= results.iter().filter(|result| result["safe_to_retry"] == false).count()
        );
        for result in &results {
            let steps = result["steps"].as_array().unwrap();
            assert_eq!(steps.len(), result["spent"]["steps"], "{result}");
            let pictures = steps.iter().flat_map(|step| [&step["before"], &step["after"]]).filter_map(Value::as_str);
            pictures.for_each(|path| assert!(std::fs::read(path).unwrap().starts_with(&[0xff, 0xd8]), "{path}"));
        }
        results
    }
}

/// Gives each connection to the first of `servers` that takes it, as a load balancer would. Returns its URL.
pub fn balance(servers: &[&str]) -> (String, Task) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, _runtime) = (format!("http://{}", listener.local_addr().unwrap()), RUNTIME.enter());
    let servers: Vec<String> = servers.iter().map(|server| server.trim_start_matches("http://").to_owned()).collect();
    let serving = task::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            for server in &servers {
                if let Ok(mut server) = TcpStream::connect(server).await {
                    [&client, &server].iter().for_each(|tcp| tcp.set_nodelay(true).unwrap());
                    connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
                    break;
                }
            }
        }
    });
    (url, serving)
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
