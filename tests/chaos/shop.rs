//! A shop with no defence against repeats: every request to add or to pay counts, whoever sends it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Instant,
};

use paddock_proto::{RunSpec, json::decode};
use serde_json::json;

use crate::{
    harness::{Reply, Seen, Site, dropped, html, redirect},
    plan::{AFTER_REQUEST, Point},
    stage::{Order, Stage},
};

/// The steps of a purchase that write. Step 1 opens the shop.
pub const SIGN_IN: u32 = 2;
pub const ADD: u32 = 3;
pub const PAY: u32 = 4;

/// What the shop got for one order.
#[derive(Clone, Default)]
pub struct Received {
    pub requests: Vec<Instant>,
    pub adds: usize,
    pub charges: usize,
}

impl Received {
    pub fn writes_of(&self, step: u32) -> usize {
        if step == ADD { self.adds } else { self.charges }
    }
}

pub struct Shop {
    site: Site,
    loses_replies: Arc<AtomicBool>,
}

impl Shop {
    pub fn open(stage: Stage) -> Self {
        let loses_replies = Arc::new(AtomicBool::new(false));
        let is_losing = loses_replies.clone();
        let site = Site::new(move |seen| match seen.field("order").parse() {
            Ok(number) => stage.change(number, |order| serve(seen, number, order, is_losing.load(SeqCst))),
            Err(_) => html("No such order").status(404),
        });
        Self { site, loses_replies }
    }

    /// While this is on, the shop carries out each write and then closes the connection with no reply.
    pub fn lose_replies(&self, is_on: bool) {
        self.loses_replies.store(is_on, SeqCst);
    }

    pub fn purchase(&self, order: usize, has_verify: bool) -> RunSpec {
        let click = |name| json!({"role": "button", "name": name});
        let verify = |page, text| has_verify.then(|| json!({"goto": format!("/{page}?order={order}"), "text": text}));
        let spec = json!({
            "url": format!("{}/?order={order}", self.site.url),
            "budget": {"time": "75s", "step_time": "30s"},
            "steps": [
                {"click": click("Sign in"), "effect": "EFFECT_KIND_REPEATABLE"},
                {"click": click("Add to basket"), "verify": verify("basket", "Desk Lamp")},
                {"click": click("Pay now"), "expect": {"text": "Order placed"}, "verify": verify("orders", "Paid for")},
            ],
        });
        decode(spec.to_string().as_bytes()).unwrap()
    }
}

fn serve(seen: &Seen, number: usize, order: &mut Order, loses_reply: bool) -> Reply {
    order.received.requests.push(Instant::now());
    let session = format!("session={number}");
    let next = |page| redirect(&format!("/{page}?order={number}"));
    let (step, reply) = match seen.line().as_str() {
        "POST /sign-in" => (SIGN_IN, next("lamp").header("set-cookie", &session)),
        "POST /add" => (ADD, next("basket")),
        "POST /pay" => (PAY, next("receipt")),
        _ if seen.path != "/" && seen.header("cookie") != session => return next(""),
        _ => return page(&seen.path, number, &order.received),
    };
    order.received.adds += usize::from(step == ADD);
    order.received.charges += usize::from(step == PAY);
    match order.reach(Point { boundary: AFTER_REQUEST, step }) {
        Some(release) if order.loses_held_reply => dropped().held_until(&release),
        Some(release) => reply.held_until(&release),
        None if loses_reply => dropped(),
        None => reply,
    }
}

fn page(path: &str, number: usize, received: &Received) -> Reply {
    let form = |action, button| {
        format!(
            "<form method=post action=/{action}><input type=hidden name=order value={number}><button>{button}</button></form>"
        )
    };
    match path {
        "/" => html(form("sign-in", "Sign in")),
        "/lamp" => html(form("add", "Add to basket")),
        "/basket" if received.adds > 0 => html(format!("{} Desk Lamp {}", received.adds, form("pay", "Pay now"))),
        "/receipt" if received.charges > 0 => html("Order placed"),
        "/orders" if received.charges > 0 => html(format!("Paid for order {number}")),
        _ => html("Nothing here yet"),
    }
}
