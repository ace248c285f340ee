//! A checkout on a bundled shop.

mod shop;

use paddock_shared::{guard::parse_exception, random_id, task};
use tokio::net::TcpListener;

use super::{report, run::Batch};
use crate::{
    client::Client,
    options::{FarmOptions, LocalOptions, OperatorOptions},
    private::Capacity,
    result::exit_code,
    run_file::RunFile,
    signals, terminal,
};

const RUN_FILE: &str = include_str!("../../../examples/checkout.yaml");
/// Where the run file expects the shop.
const SHOP_ADDRESS: &str = "127.0.0.1:7480";

#[derive(clap::Args)]
pub struct Arguments {
    /// Only serves the shop, for run files of your own
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = SHOP_ADDRESS)]
    serve: Option<String>,
    #[command(flatten)]
    local: LocalOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn main(Arguments { serve, local, mut operator }: Arguments) -> anyhow::Result<u8> {
    let listener = TcpListener::bind(serve.as_deref().unwrap_or("127.0.0.1:0")).await?;
    let address = listener.local_addr()?;
    let orders = shop::Orders::default();
    let listener = axum::serve::ListenerExt::tap_io(listener, |connection| drop(connection.set_nodelay(true)));
    let _serving = task::spawn(axum::serve(listener, shop::routes(orders.clone())).into_future());
    if serve.is_some() {
        let (stop, _listening) = signals::listen()?;
        terminal::print(&format!("http://{address}"));
        stop.cancelled().await;
        return Ok(0);
    }
    operator.guard.allow_private.push(parse_exception("127.0.0.1").map_err(anyhow::Error::msg)?);
    let text = RUN_FILE.replace(SHOP_ADDRESS, &address.to_string());
    let file = RunFile::parse("examples/checkout.yaml".to_owned(), text.as_bytes(), &Default::default())?;
    let farm = FarmOptions { server: None, project: None, local, tls: Default::default() };
    let (stop, _listening) = signals::listen()?;
    let client = Client::open(&farm, &operator, Some(Capacity { slots: 1, expected_runs: Some(1) })).await?;
    let batch = Batch { client: &client, farm: &farm, progress: Default::default(), stop, shows_steps: true };
    let run = batch.run(&file, random_id()).await.run;
    let mut ending = format!("\nOrders that the shop received: {}", orders.count());
    match report::write(&client, &run.id, None, &Default::default()).await {
        Ok(path) => ending += &format!("\nEach step, with its pictures: {}", terminal::file_link(&path)),
        Err(error) if !run.id.is_empty() => terminal::print_error(&format!("{error:#}")),
        Err(_) => {}
    }
    if farm.local.json {
        batch.progress.note(&ending)
    } else {
        terminal::print(&ending)
    }
    client.close().await;
    Ok(exit_code(&[run.status()]))
}
