//! The store on a real S3 server, which is killed and started again under load.

use std::process::Command;

use crate::harness::*;

const SECRET: &str = "a-secret-for-this-test";

#[test]
fn on_s3_no_payment_repeats_and_no_record_is_lost_through_an_outage_and_a_lost_redis() {
    let (disk, port) = (Workspace::new(), free_port());
    // MinIO takes each folder of its drive for a bucket.
    std::fs::create_dir_all(disk.path("drive/records")).unwrap();
    let endpoint = format!("http://127.0.0.1:{port}");
    let start_server = || {
        let mut command = Command::new("minio");
        command
            .args(["server", "drive", "--quiet", "--address", &endpoint[7..]])
            .current_dir(disk.path(""))
            .env("HOME", disk.path(""));
        let settings = [
            ("MINIO_ROOT_USER", "paddock"),
            ("MINIO_ROOT_PASSWORD", SECRET),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ];
        let server = Process::start(command.envs(settings));
        wait_until("MinIO is ready", || {
            std::net::TcpStream::connect(&endpoint[7..]).is_ok()
                && http_get(&endpoint, "/minio/health/cluster").0 == 200
        });
        server
    };
    let (server, workspace) = (start_server(), Workspace::new());
    let redis = start_redis(&workspace, &[]);
    let mut command = coordinator_command(&workspace, "127.0.0.1:0");
    command.args(["--store", "s3://records/farm", "--lease-time", "60s"]);
    command.envs([
        ("AWS_ENDPOINT", endpoint.as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "paddock"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ]);
    let farm = Farm::around(workspace, Some(redis), Process::start(&mut command));
    let member = farm.key("--role member");
    let (_node, payments) = (farm.node("only", 3), Payments::start(&farm, 12));

    payments.wait_for(3);
    drop(server);
    wait_until("the farm is not ready", || http_get(&farm.server, "/readyz").0 == 503);
    let _server = start_server();
    let results = payments.judge();
    assert!(results.iter().all(|result| result["status"] == "passed"), "{results:#?}");

    wait_until("every result is stored", || farm.metric("record_lag_seconds") == 0.0);
    ask_redis::<()>(&farm.workspace, &["FLUSHALL"]).unwrap();
    for result in &results {
        assert_eq!(
            farm.manage(&member, &format!("get {}", result["id"].as_str().unwrap()))[0]["steps"],
            result["steps"]
        );
    }
    // The same keys again. Only the claim objects know of them now.
    let again = Payments::start(&farm, 2);
    assert!(again.site.seen().is_empty() && again.judge().iter().all(|result| result["status"] == "unknown"));
    assert!(!farm.workspace.path("store").exists());
}
