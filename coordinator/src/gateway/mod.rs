//! The model gateway. Every try reserves its worst case in Redis, calls, and then settles to what it cost. Prompts
//! and replies pass through memory only: none is logged, traced or stored.

pub mod options;
pub mod wire;

use std::time::{Duration, SystemTime};

use paddock_proto::{CallModelRequest, ModelRole, Prompt, Reason, Word};
use paddock_shared::{
    Failure,
    budget::{Money, from_proto},
    text::causes,
    trust::TrustOptions,
};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::Instant;
use tracing::{Instrument, Span, field::Empty};

pub use self::options::ModelOptions;
use self::options::{Endpoint, Provider};
use crate::{metrics::METRICS, state::State};

const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Hundreds of times the longest honest reply.
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Gateway {
    endpoint: Endpoint,
    client: reqwest::Client,
    max_output: u32,
    daily_cap: Money,
}

/// How one try went.
struct Try {
    /// Nothing if it is not known, and the reservation must stand.
    cost: Option<Money>,
    outcome: Result<String, Fault>,
}

struct Fault {
    message: String,
    /// Nothing if trying again cannot help. Zero if the provider did not say how long to wait.
    retry_after: Option<Duration>,
}

impl Gateway {
    pub fn new(options: &ModelOptions, trust: &TrustOptions) -> anyhow::Result<Option<Self>> {
        let Some(endpoint) = options.endpoint()? else { return Ok(None) };
        let client = trust.http_client()?.build()?;
        Ok(Some(Self { endpoint, client, max_output: options.model_max_output, daily_cap: options.max_daily_cost_usd }))
    }

    pub async fn call(
        &self,
        state: &State,
        request: CallModelRequest,
        daily_cap: Option<Money>,
    ) -> Result<String, Failure> {
        let (role, deadline) =
            (request.role(), Instant::now() + from_proto(request.time).min(Duration::from_secs(3600)));
        let (lease, prompt) = (request.lease.unwrap_or_default(), request.prompt.unwrap_or_default());
        let worst = wire::worst_case(self.endpoint.provider, self.endpoint.model(role), &prompt, self.max_output);
        let mut tries = 0;
        loop {
            let day =
                state.reserve(&lease, worst, daily_cap.unwrap_or(self.daily_cap), request.replan && tries == 0).await?;
            let late = |_| {
                Failure::new(
                    Reason::BudgetStepTime,
                    format!("the {} model did not answer in the step's time", role.word()),
                )
            };
            let tried =
                tokio::time::timeout_at(deadline, self.try_once(role, &prompt).instrument(self.span(role))).await;
            METRICS.charged(role, tried.as_ref().ok().and_then(|tried| tried.cost).unwrap_or(worst));
            let Try { cost, outcome } = tried.map_err(late)?;
            if let Some(cost) = cost
                && let Err(failure) = state.adjust(&lease.run_id, day, cost.0 as i64 - worst.0 as i64).await
            {
                tracing::warn!(%failure, "a model call may stay charged at its worst case");
            }
            let Fault { message, retry_after } = match outcome {
                Ok(text) => return Ok(text),
                Err(fault) => fault,
            };
            let pause = retry_after.map(|asked| if asked.is_zero() { FIRST_PAUSE * 2u32.pow(tries) } else { asked });
            tries += 1;
            match pause.filter(|pause| tries < MAX_TRIES && *pause < deadline.saturating_duration_since(Instant::now()))
            {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(Failure::new(Reason::ModelFailed, message)),
            }
        }
    }

    /// The names are OpenTelemetry's for generative AI, which are not stable yet.
    fn span(&self, role: ModelRole) -> Span {
        tracing::info_span!(
            "chat",
            role = role.word(),
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = format!("{:?}", self.endpoint.provider).to_lowercase(),
            gen_ai.request.model = self.endpoint.model(role).name,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
        )
    }

    async fn try_once(&self, role: ModelRole, prompt: &Prompt) -> Try {
        let (provider, model) = (self.endpoint.provider, self.endpoint.model(role));
        let (status, headers, reply) = match self.post(&wire::request(provider, model, prompt, self.max_output)).await {
            Ok(answer) => answer,
            Err(error) => {
                let cost = error.is_connect().then_some(Money(0));
                let message = format!("the model endpoint gave no reply: {}", causes(&error.without_url()));
                return Try { cost, outcome: Err(Fault { message, retry_after: Some(Duration::ZERO) }) };
            }
        };
        let usage = wire::usage(provider, model, &reply);
        if let Some(usage) = &usage {
            Span::current()
                .record("gen_ai.usage.input_tokens", usage.input_tokens)
                .record("gen_ai.usage.output_tokens", usage.output_tokens);
        }
        // A request that was turned away ran no model.
        let cost =
            usage.map(|usage| usage.cost).or(((400..499).contains(&status) && status != 408).then_some(Money(0)));
        let outcome = match wire::error(status, &reply) {
            None => Ok(wire::text(provider, &reply)),
            Some((status, name)) => Err(fault(provider, status, &name, &headers)),
        };
        Try { cost, outcome }
    }

    async fn post(&self, body: &Value) -> reqwest::Result<(u16, HeaderMap, Value)> {
        let Endpoint { provider, url, key, .. } = &self.endpoint;
        let request = self.client.post(url.clone()).header("content-type", "application/json").body(body.to_string());
        let request = match provider {
            Provider::Anthropic => request.header("x-api-key", key).header("anthropic-version", "2023-06-01"),
            _ if key.is_empty() => request,
            _ => request.bearer_auth(key),
        };
        let (mut response, mut bytes) = (request.send().await?, Vec::new());
        while bytes.len() <= MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok((response.status().as_u16(), response.headers().clone(), serde_json::from_slice(&bytes).unwrap_or_default()))
    }
}

fn fault(provider: Provider, status: u16, name: &str, headers: &HeaderMap) -> Fault {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let fix = match status {
        401 | 403 => "; check PADDOCK_MODEL_KEY",
        _ if status == 402 || name == "insufficient_quota" => "; the account has no credit left",
        404 | 503 if provider == Provider::Openrouter => {
            "; no provider may serve this model with zero retention at --model-price"
        }
        404 => "; check --model and --model-url",
        _ => "",
    };
    let may_pass = matches!(status, 408 | 409 | 429 | 500..) && name != "insufficient_quota";
    let seconds = |name, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    let asked = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date);
    Fault {
        message: format!("the model endpoint answered {}{fix}", format!("{status} {name}").trim_end()),
        retry_after: header("x-should-retry")
            .map_or(may_pass, |word| word == "true")
            .then(|| asked.unwrap_or_default()),
    }
}
