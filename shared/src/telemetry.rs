//! Logs and traces. Spans leave the process only if `OTEL_EXPORTER_OTLP_ENDPOINT` names a receiver.

use std::collections::HashMap;

use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

const TRACEPARENT: &str = "traceparent";

/// Sends the last spans when dropped.
pub struct Telemetry(SdkTracerProvider);

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

/// Logs go to stderr as JSON lines, at `level` unless `PADDOCK_LOG` says otherwise.
pub fn start(level: &str) -> anyhow::Result<Telemetry> {
    let mut provider =
        SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name("paddock").build());
    if std::env::var_os("OTEL_EXPORTER_OTLP_ENDPOINT").is_some() {
        provider = provider.with_batch_exporter(opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?);
    }
    let provider = provider.build();
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("paddock"));
    let filter = EnvFilter::try_from_env("PADDOCK_LOG").unwrap_or_else(|_| EnvFilter::new(format!("paddock={level}")));
    tracing_subscriber::registry()
        .with(spans.with_filter(Targets::new().with_target("paddock", Level::INFO)))
        .with(tracing_subscriber::fmt::layer().json().with_writer(std::io::stderr).with_filter(filter))
        .try_init()?;
    Ok(Telemetry(provider))
}

/// Makes `span`, which must not have been entered, a child of a W3C `traceparent`. A malformed one is ignored.
pub fn adopt(span: &Span, traceparent: &str) {
    let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    // This fails only when no subscriber records spans.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
}

pub fn traceparent(span: &Span) -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACEPARENT).unwrap_or_default()
}

pub fn trace_id(span: &Span) -> String {
    span.context().span().span_context().trace_id().to_string()
}
