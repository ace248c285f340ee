//! How long the console's largest pages take to answer.

use std::time::Instant;

use paddock_proto::*;

use super::simulated::quantiles;
use crate::harness::*;

const SAMPLES: usize = 100;

fn record(number: u32) -> StepRecord {
    let url = format!("https://shop.example.com/catalogue/lamps?page={number}");
    let request =
        RequestRecord { method: "POST".into(), url: url.clone(), status: 200, fate: 1, detail: String::new() };
    StepRecord {
        number,
        step: number,
        attempt: 1,
        status: RunStatus::Passed.into(),
        action: format!("click button \"Button {number}\""),
        element: Some(Element { picture_width: 1280, picture_height: 800, ..Default::default() }),
        before: format!("1-{number}.jpg"),
        after: format!("1-{}.jpg", number + 1),
        requests: vec![request; 3],
        actor_reasoning: "The lamp is in the basket, so the checkout is next. ".repeat(3),
        url,
        ..Default::default()
    }
}

/// The farm has a long queue. Its newest runs, which a list shows, are made to end and to go to the store.
pub fn measure(farm: &Farm, node: &mut SimulatedNode, runs: usize) {
    let mut ended = || (farm.queue(API_KEY, RunSpec { priority: 1, ..bare_spec() }).unwrap(), node.take());
    let newest: Vec<_> = (0..50).map(|_| ended()).collect();
    (1..=100).for_each(|number| node.store(&newest[0].1, record(number)));
    newest.iter().for_each(|(_, run)| node.pass(run));
    wait_until("every result is stored", || farm.metric("record_lag_seconds") == 0.0);
    let admin = farm.sign_in(API_KEY);
    for (page, path, shown) in [
        ("page of a run of 100 steps".to_owned(), format!("/runs/{}", newest[0].0), "Button 100"),
        (format!("list, over {runs} runs"), "/".to_owned(), newest[0].0.as_str()),
        ("list, with a filter that matches none of them".to_owned(), "/?site=b.test".to_owned(), "Older ones may"),
    ] {
        let sample = |_| {
            let started = Instant::now();
            assert!(admin.get(&path).body.contains(shown));
            started.elapsed()
        };
        println!("| The console's {page} | {} |", quantiles((0..SAMPLES).map(sample).collect()));
    }
}
