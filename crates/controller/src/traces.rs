//! OpenTelemetry traces, sent as OTLP over HTTP when the standard variables ask for them.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::{Level, Subscriber};
use tracing_subscriber::{Layer, filter::Targets, registry::LookupSpan};

/// The target of spans that only traces record, so that they cost nothing while traces are off.
pub(crate) const TARGET: &str = "traces";

/// The exporter. Dropping it sends the spans that are still buffered.
pub(crate) struct Traces(SdkTracerProvider);

impl Traces {
    pub(crate) fn from_env() -> anyhow::Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        if !wanted(variable)? {
            return Ok(None);
        }
        let exporter = SpanExporter::builder()
            .with_http()
            .build()
            .context("cannot export traces; correct the OTEL_EXPORTER_OTLP_* variables")?;
        let named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
        let resource = Resource::builder();
        let resource = if named { resource } else { resource.with_service_name("jobset-controller") };
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter);
        Ok(Some(Self(provider.with_resource(resource.build()).build())))
    }

    pub(crate) fn layer<S>(&self) -> impl Layer<S> + use<S>
    where
        S: Subscriber + for<'span> LookupSpan<'span>,
    {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("jobset-controller"))
            .with_filter(Targets::new().with_target("jobset", Level::INFO).with_target(TARGET, Level::INFO))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(Duration::from_secs(2)) {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }
}

/// Whether the variables ask for traces. Asking in a way that cannot work is an error, not silence.
fn wanted(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<bool> {
    let otlp = |suffix: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
    };
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    // OpenTelemetry's names may come in any case.
    let plain = |value: String| value.trim().to_lowercase();
    match (variable("OTEL_TRACES_EXPORTER").map(plain).as_deref(), otlp("ENDPOINT").map(plain)) {
        (Some("none"), _) | (None, None) => return Ok(false),
        (Some("otlp") | None, endpoint) => ensure!(
            endpoint.is_none_or(|url| url.starts_with("http://")),
            "OTEL_EXPORTER_OTLP_ENDPOINT: must start with http://; for TLS, send through a local collector"
        ),
        (Some(other), _) => bail!("OTEL_TRACES_EXPORTER: must be otlp or none, not {other}"),
    }
    ensure!(
        otlp("PROTOCOL").map(plain).is_none_or(|protocol| protocol == "http/protobuf"),
        "OTEL_EXPORTER_OTLP_PROTOCOL: must be http/protobuf, which collectors take on port 4318"
    );
    Ok(true)
}

#[cfg(test)]
mod tests {
    #[test]
    fn variables_decide() {
        for (variables, expected) in [
            ("SERVICE_NAME=a", Some(false)),
            ("TRACES_EXPORTER=otlp", Some(true)),
            ("TRACES_EXPORTER=OTLP", Some(true)),
            ("TRACES_EXPORTER=Otlp EXPORTER_OTLP_PROTOCOL=HTTP/Protobuf", Some(true)),
            ("TRACES_EXPORTER=NONE EXPORTER_OTLP_ENDPOINT=http://a", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=http://a", Some(true)),
            ("EXPORTER_OTLP_TRACES_ENDPOINT=http://a", Some(true)),
            ("EXPORTER_OTLP_ENDPOINT=http://a TRACES_EXPORTER=none", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=http://a SDK_DISABLED=TRUE", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=http://a EXPORTER_OTLP_PROTOCOL=grpc", None),
            ("EXPORTER_OTLP_ENDPOINT=https://a", None),
            ("TRACES_EXPORTER=zipkin", None),
        ] {
            let variable = |name: &str| {
                let prefix = format!("{}=", name.strip_prefix("OTEL_")?);
                variables.split(' ').find_map(|pair| pair.strip_prefix(&prefix)).map(str::to_owned)
            };
            assert_eq!(super::wanted(variable).ok(), expected, "{variables}");
        }
    }
}
