//! A farm's HTTP API and its console, as a client that follows no redirect sees them.

use hyper::HeaderMap;
use serde_json::Value;

use super::{Farm, PATIENCE, RUNTIME};

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The first cookie that it sets, as a request would carry it.
    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().to_owned()
    }
}

/// `line` is as in `GET /v1/runs`.
pub fn http(server: &str, line: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> Answer {
    let (method, path) = line.split_once(' ').unwrap();
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
    let request =
        client.tls_certs_only([]).build().unwrap().request(method.parse().unwrap(), format!("{server}{path}"));
    let request = headers.iter().fold(request.body(body), |request, (name, value)| request.header(*name, *value));
    RUNTIME.block_on(async {
        let reply = request.send().await.unwrap();
        Answer { status: reply.status().as_u16(), headers: reply.headers().clone(), body: reply.text().await.unwrap() }
    })
}

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

/// Someone who has signed in to the console.
pub struct Visitor {
    server: String,
    pub cookie: String,
    pub form_token: String,
}

impl Farm {
    pub fn http(&self, key: &str, line: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> Answer {
        http(&self.server, line, &[headers, &[("authorization", &format!("Bearer {key}"))]].concat(), body)
    }

    pub fn sign_in(&self, key: &str) -> Visitor {
        let cookie = http(&self.server, "POST /sign-in", &[FORM], format!("key={key}")).cookie();
        let mut visitor = Visitor { server: self.server.clone(), cookie, form_token: String::new() };
        visitor.form_token = visitor.get("/").body.split_once("name=\"token\" value=\"").unwrap().1[..32].to_owned();
        visitor
    }
}

impl Visitor {
    pub fn get(&self, path: &str) -> Answer {
        http(&self.server, &format!("GET {path}"), &[("cookie", &self.cookie)], "")
    }

    pub fn post_with(&self, path: &str, headers: &[(&str, &str)], fields: &str) -> Answer {
        let headers = [headers, &[FORM, ("cookie", &self.cookie)]].concat();
        http(&self.server, &format!("POST {path}"), &headers, fields.to_owned())
    }

    /// As the console's own form would.
    pub fn post(&self, path: &str, fields: &str) -> Answer {
        self.post_with(path, &[("sec-fetch-site", "same-origin")], &format!("token={}&{fields}", self.form_token))
    }
}
