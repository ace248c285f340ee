//! The run files in `examples/` on django-oscar, judged by the shop's own database and log.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{harness::*, outside_file};

/// The first start installs the shop and builds its database.
const INSTALL_TIME: Duration = Duration::from_secs(600);
/// Where the examples expect the shop.
const EXAMPLE_ADDRESS: &str = "127.0.0.1:7481";

struct Shop {
    server: Process,
    address: String,
    /// There is one installed shop, so its tests take turns.
    _turn: fs::File,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("real-shop")
}

fn serve(argument: &str) -> Process {
    let script = outside_file("PADDOCK_TEST_SHOP", "serve.sh");
    Process::start(Command::new("bash").arg(script).arg(folder()).arg(argument))
}

fn ask(argument: &str) -> String {
    let ended = serve(argument).wait();
    assert_eq!(ended.code, Some(0), "{}", ended.stderr);
    ended.stdout.trim().to_owned()
}

impl Shop {
    /// With its database as it was seeded.
    fn start() -> Self {
        fs::create_dir_all(folder()).unwrap();
        let turn = fs::File::create(folder().join("turn.lock")).unwrap();
        turn.lock().unwrap();
        if folder().join("seed.sqlite3").exists() {
            ask("reset");
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (mut server, started) = (serve(&address.port().to_string()), Instant::now());
        while TcpStream::connect(address).is_err() {
            let may_start = !server.has_ended() && started.elapsed() < INSTALL_TIME;
            assert!(may_start, "the shop did not start: {}", server.stderr());
            std::thread::sleep(Duration::from_millis(50));
        }
        Self { server, address: address.to_string(), _turn: turn }
    }

    fn passes(&self, example: &str, password: &str) -> Value {
        let workspace = Workspace::new();
        let file = workspace.file(example.replace(EXAMPLE_ADDRESS, &self.address));
        let run = Process::start(workspace.operator(&["run", "--json", &file]).env("SHOP_PASSWORD", password));
        let result = run.wait().passed();
        assert!(!workspace.everything_stored().contains(password));
        result
    }

    fn status_of(&self, path: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply.split(' ').nth(1).unwrap().to_owned()
    }

    /// The paths of the POSTs in its log.
    fn posts(&self) -> Vec<String> {
        let log = self.server.stderr();
        log.lines().filter_map(|line| line.split_once("\"POST ")?.1.split(' ').next()).map(String::from).collect()
    }
}

#[test]
fn a_buyer_signs_in_and_the_shop_takes_exactly_one_order() {
    let shop = Shop::start();
    assert_eq!(ask("orders"), "0");
    let result = shop.passes(include_str!("../../examples/oscar-order.yaml"), "buyer-test-pass-1");
    assert_eq!(ask("orders"), "1");
    assert_eq!(
        shop.posts(),
        ["/accounts/login/", "/basket/add/2/", "/checkout/shipping-address/", "/checkout/preview/"]
    );
    assert_eq!(effects(&result).last().unwrap(), "order confirmed");
    assert_eq!(result["output"]["order_number"], "100001");
}

#[test]
fn an_admin_deletes_a_product_with_exactly_one_post() {
    let (shop, product) = (Shop::start(), "/catalogue/sold-out-kettle_4/");
    assert_eq!(shop.status_of(product), "200");
    let result = shop.passes(include_str!("../../examples/oscar-delete.yaml"), "admin-test-pass-1");
    assert_eq!(shop.status_of(product), "404");
    assert_eq!(shop.posts(), ["/dashboard/login/", "/dashboard/catalogue/products/4/delete/"]);
    assert_eq!(effects(&result).last().unwrap(), "delete confirmed");
}
