//! The demo's shop. It takes an order for every `POST /pay` that it gets, as a careless real one would.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use axum::{
    Form, Router,
    extract::{Path, State},
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};

const PASSWORD: &str = "correct-horse-battery";
const FIRST_ORDER: u32 = 5512;
const QUALITIES: [&str; 5] = ["Desk", "Brass", "Paper", "Garden", "Travel"];
const THINGS: [&str; 8] = ["Clock", "Tray", "Lamp", "Stand", "Vase", "Frame", "Box", "Mirror"];

#[derive(Clone, Default)]
pub struct Orders(Arc<AtomicU32>);

impl Orders {
    pub fn count(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn routes(orders: Orders) -> Router {
    Router::new()
        .route("/", get(Redirect::to("/login")))
        .route(
            "/style.css",
            get((
                [(header::CONTENT_TYPE, "text/css"), (header::CACHE_CONTROL, "max-age=600")],
                include_str!("style.css"),
            )),
        )
        .route("/login", get(async || page("Sign in", include_str!("login.html"))).post(sign_in))
        .route("/products", get(products))
        .route("/basket", post(async || "1"))
        .route("/checkout", get(async || page("Checkout", include_str!("checkout.html"))))
        .route(
            "/pay",
            post(async |State(orders): State<Orders>| {
                Redirect::to(&format!("/receipt/{}", FIRST_ORDER + orders.0.fetch_add(1, Ordering::Relaxed)))
            }),
        )
        .route(
            "/receipt/{number}",
            get(async |Path(number): Path<u32>| {
                page("Order placed", &format!("<p class=receipt>Thank you. Your order is No. {number}.</p>"))
            }),
        )
        .route("/orders/count", get(async |State(orders): State<Orders>| orders.count().to_string()))
        .with_state(orders)
}

fn page(title: &str, content: &str) -> Html<String> {
    Html(include_str!("page.html").replace("{title}", title).replace("{content}", content))
}

async fn sign_in(Form(form): Form<HashMap<String, String>>) -> Response {
    match form.get("password").is_some_and(|password| password == PASSWORD) {
        true => ([(header::SET_COOKIE, "session=demo; HttpOnly")], Redirect::to("/products")).into_response(),
        false => page("Wrong password", include_str!("login.html")).into_response(),
    }
}

async fn products() -> Html<String> {
    let names = QUALITIES.iter().flat_map(|quality| THINGS.map(|thing| format!("{quality} {thing}")));
    let cards = names.zip(12..).map(|(name, price)| {
        format!("<li><h2>{name}</h2><p>${price}.00</p><button aria-label=\"Add {name}\">Add</button></li>")
    });
    page("Products", &include_str!("products.html").replace("{cards}", &cards.collect::<String>()))
}
