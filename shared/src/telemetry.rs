//! Logs, traces and metrics. Spans and metrics are sent only if `OTEL_EXPORTER_OTLP_ENDPOINT` names a receiver.

use std::{collections::HashMap, sync::LazyLock, time::SystemTime};

use opentelemetry::{
    Context, KeyValue, global,
    propagation::TextMapPropagator,
    trace::{Span as _, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource, metrics::SdkMeterProvider, propagation::TraceContextPropagator, trace::SdkTracerProvider,
};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

const TRACEPARENT: &str = "traceparent";
const NAME: &str = "paddock";

static PROMETHEUS: LazyLock<prometheus::Registry> = LazyLock::new(prometheus::Registry::new);

/// Sends the last spans and metrics when dropped.
pub struct Telemetry(SdkTracerProvider, SdkMeterProvider);

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown().and(self.1.shutdown()) {
            tracing::warn!(%error, "some spans or metrics were not exported");
        }
    }
}

pub fn is_exported() -> bool {
    std::env::var_os("OTEL_EXPORTER_OTLP_ENDPOINT").is_some_and(|endpoint| !endpoint.is_empty())
}

/// Logs go to stderr as JSON lines, at `level` unless `PADDOCK_LOG` says otherwise.
pub fn start(level: &str) -> anyhow::Result<Telemetry> {
    let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| NAME.to_owned());
    let instance = KeyValue::new("service.instance.id", crate::random_id());
    let resource = Resource::builder().with_service_name(service).with_attribute(instance).build();
    let scraped = opentelemetry_prometheus::exporter()
        .with_registry(PROMETHEUS.clone())
        .without_target_info()
        .scope_info_enabled(false);
    let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
    let mut metrics = SdkMeterProvider::builder().with_resource(resource).with_reader(scraped.build()?);
    if is_exported() {
        traces = traces.with_batch_exporter(opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?);
        metrics = metrics.with_periodic_exporter(opentelemetry_otlp::MetricExporter::builder().with_tonic().build()?);
    }
    let (traces, metrics) = (traces.build(), metrics.build());
    global::set_tracer_provider(traces.clone());
    global::set_meter_provider(metrics.clone());
    let spans = tracing_opentelemetry::layer().with_tracer(traces.tracer(NAME));
    let filter = EnvFilter::try_from_env("PADDOCK_LOG").unwrap_or_else(|_| EnvFilter::new(format!("{NAME}={level}")));
    tracing_subscriber::registry()
        .with(spans.with_filter(Targets::new().with_target(NAME, Level::INFO)))
        .with(tracing_subscriber::fmt::layer().json().with_writer(std::io::stderr).with_filter(filter))
        .try_init()?;
    Ok(Telemetry(traces, metrics))
}

pub fn prometheus_text() -> String {
    prometheus::TextEncoder::new().encode_to_string(&PROMETHEUS.gather()).unwrap_or_default()
}

/// A span under a W3C `traceparent`, or the first of a new trace if that is empty or malformed. Every log line
/// within it carries the trace's id, at any log level.
#[macro_export]
macro_rules! span_under {
    ($traceparent:expr, $name:literal $(, $($fields:tt)*)?) => {
        $crate::telemetry::adopt(tracing::error_span!($name, trace_id = tracing::field::Empty $(, $($fields)*)?), $traceparent)
    };
}

fn context_of(traceparent: &str) -> Context {
    TraceContextPropagator::new().extract(&HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]))
}

/// For [`span_under`].
pub fn adopt(span: Span, traceparent: &str) -> Span {
    // This fails only when no subscriber records spans.
    let _ = span.set_parent(context_of(traceparent));
    span.record("trace_id", trace_id(&span));
    span
}

/// For a time that no one process has spent waiting, such as a run's in the queue.
pub fn past_span(
    name: &'static str,
    traceparent: &str,
    (start, end): (SystemTime, SystemTime),
    attributes: Vec<KeyValue>,
) {
    let tracer = global::tracer(NAME);
    let span = tracer.span_builder(name).with_start_time(start).with_attributes(attributes);
    tracer.build_with_context(span, &context_of(traceparent)).end_with_timestamp(end);
}

/// `paddock.budget.NAME.used` and `.left`, from each budget's name, use and limit.
pub fn budget_attributes(budgets: impl IntoIterator<Item = (&'static str, f64, f64)>) -> Vec<KeyValue> {
    let pair = |(name, used, limit): (&str, f64, f64)| {
        [("used", used), ("left", (limit - used).max(0.0))]
            .map(|(part, value)| KeyValue::new(format!("{NAME}.budget.{name}.{part}"), value))
    };
    budgets.into_iter().flat_map(pair).collect()
}

pub fn note_budgets(span: &Span, budgets: impl IntoIterator<Item = (&'static str, f64, f64)>) {
    budget_attributes(budgets).into_iter().for_each(|attribute| span.set_attribute(attribute.key, attribute.value));
}

pub fn traceparent(span: &Span) -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACEPARENT).unwrap_or_default()
}

pub fn trace_id(span: &Span) -> String {
    span.context().span().span_context().trace_id().to_string()
}
