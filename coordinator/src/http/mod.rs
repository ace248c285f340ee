//! The callers' API as HTTP and JSON. Each route makes one gRPC call's request from its path, query and body, and
//! hands it to that call's own handler, so there is one auth and one validation.

mod openapi;
mod request;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response, Sse, sse},
    routing::{MethodFilter, get, on},
};
use futures::{StreamExt, future::BoxFuture};
use paddock_proto::{page_service_server::PageService, run_service_server::RunService, watch_run_response::Event, *};
use paddock_shared::{
    Failure,
    failure::reason_code,
    notation::{Schemas, to_full_json},
};
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::{Farm, api::Api, metrics::METRICS};

pub const PREFIX: &str = "/v1/";

/// What of a call's request is in the body.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    None,
    Whole,
    Field(&'static str),
}

/// How a call's reply is given.
#[derive(Clone, Copy)]
enum Reply {
    Whole,
    /// Only its `run`.
    Run,
    Events,
    File,
}

type Handler = fn(Api, &'static Route, Request) -> BoxFuture<'static, Result<Response, Failure>>;

struct Route {
    method: Method,
    /// Its variables are fields of the request. Those that are neither there nor in the body are in the query.
    path: &'static str,
    call: &'static str,
    body: Body,
    reply: Reply,
    handle: Handler,
}

macro_rules! route {
    ($method:ident $path:literal, $call:literal $handler:ident, $body:expr, $reply:ident) => {
        Route {
            method: Method::$method,
            path: $path,
            call: $call,
            body: $body,
            reply: Reply::$reply,
            handle: |api, route, request| {
                Box::pin(async move {
                    let request = route.read(&api.0, request).await?;
                    Ok(route!(@$reply api.$handler(request).await?.into_inner()))
                })
            },
        }
    };
    (@Whole $reply:expr) => { json_response(&to_full_json(&$reply)) };
    (@Run $reply:expr) => { json_response(&to_full_json(&$reply.run.unwrap_or_default())) };
    (@Events $reply:expr) => { events($reply) };
    (@File $reply:expr) => { file_response($reply.content) };
}

static ROUTES: [Route; 10] = [
    route!(POST "/v1/runs", "RunService.SubmitRun" submit_run, Body::Field("spec"), Run),
    route!(GET "/v1/runs", "RunService.ListRuns" list_runs, Body::None, Whole),
    route!(GET "/v1/runs/{id}", "RunService.GetRun" get_run, Body::None, Run),
    route!(GET "/v1/runs/{id}/events", "RunService.WatchRun" watch_run, Body::None, Events),
    route!(POST "/v1/runs/{id}/cancel", "RunService.CancelRun" cancel_run, Body::None, Run),
    route!(GET "/v1/runs/{run_id}/steps", "RunService.ListSteps" list_steps, Body::None, Whole),
    route!(GET "/v1/runs/{run_id}/files/{name}", "RunService.GetFile" get_file, Body::None, File),
    route!(POST "/v1/reads", "PageService.ReadPage" read_page, Body::Whole, Whole),
    route!(GET "/v1/reads/{run_id}/parts/{part}", "PageService.GetPagePart" get_page_part, Body::None, Whole),
    route!(POST "/v1/checks", "PageService.CheckPage" check_page, Body::Whole, Whole),
];

pub fn routes(farm: &Arc<Farm>) -> Router {
    let descriptions = Router::new()
        .route("/v1/openapi.json", get(async || json_response(&openapi::describe(&ROUTES))))
        .route("/v1/run.schema.json", get(async || json_response(&Schemas::of_run_files())));
    ROUTES.iter().fold(descriptions, |router, route| {
        let api = Api(farm.clone());
        let method = if route.method == Method::POST { MethodFilter::POST } else { MethodFilter::GET };
        let handle = async move |request| (route.handle)(api, route, request).await.unwrap_or_else(refusal);
        router.route(route.path, on(method, handle))
    })
}

fn json_response(value: &Value) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, value.to_string()).into_response()
}

/// A run's file may be a stranger's download, so a browser shows none but a picture, and runs nothing in any.
pub fn file_response(content: bytes::Bytes) -> Response {
    let is_picture = content.starts_with(b"\xff\xd8\xff");
    let headers = [
        (header::CONTENT_TYPE, if is_picture { "image/jpeg" } else { "application/octet-stream" }),
        (header::CONTENT_DISPOSITION, if is_picture { "inline" } else { "attachment" }),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
        (header::CACHE_CONTROL, "private, max-age=300"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, content).into_response()
}

/// Comments keep a quiet stream open through proxies.
pub fn event_stream(events: impl futures::Stream<Item = sse::Event> + Send + 'static) -> Response {
    let stream = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(sse::KeepAlive::default());
    ([("x-accel-buffering", "no")], stream).into_response()
}

fn events(replies: <Api as RunService>::WatchRunStream) -> Response {
    event_stream(replies.map(|reply| {
        let event = |name, data: Value| sse::Event::default().event(name).data(data.to_string());
        match reply {
            Ok(WatchRunResponse { sequence, event: Some(Event::Step(step)) }) => {
                event("step", to_full_json(&step)).id(sequence.to_string())
            }
            Ok(WatchRunResponse { sequence, event: Some(Event::Ended(run)) }) => {
                event("ended", to_full_json(&run)).id(sequence.to_string())
            }
            Ok(_) => sse::Event::default().comment(""),
            Err(status) => event("refused", refusal_json(&status.into())),
        }
    }))
}

fn refusal_json(failure: &Failure) -> Value {
    json!({"reason": reason_code(failure.reason), "message": failure.message, "field": failure.field})
}

/// The status and headers that go with a failure, as AIP-193 maps them.
pub fn with_status_of(failure: &Failure, body: impl IntoResponse) -> Response {
    METRICS.refused(failure.reason);
    let status = match Status::from(failure.clone()).code() {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    };
    let mut response = (status, body).into_response();
    let headers = response.headers_mut();
    headers.extend(failure.retry_after.map(|wait| (header::RETRY_AFTER, wait.as_secs().into())));
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

pub fn refusal(failure: Failure) -> Response {
    with_status_of(&failure, json_response(&refusal_json(&failure)))
}
