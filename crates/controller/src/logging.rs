//! Logs, on standard error. The flags have the names of controller-runtime's.

use std::{fmt, io::IsTerminal};

use anyhow::Context;
use clap::{ArgAction, ValueEnum, builder::BoolishValueParser};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    EnvFilter, Layer,
    fmt::{format::Writer, time::FormatTime},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use crate::traces::Traces;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Logging", about = None, long_about = None)]
pub(crate) struct LogFlags {
    /// error, warn, info, debug, trace, or a verbosity: up to 2 is info, up to 4 debug [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    zap_log_level: Option<LevelFilter>,

    /// The format of a line [default: console]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    zap_encoder: Option<Encoder>,

    /// The format of times
    #[arg(long, value_name = "FORMAT", default_value = "rfc3339", ignore_case = true)]
    zap_time_encoding: Time,

    /// Changes the defaults: true logs at debug, false logs JSON
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    zap_devel: Option<bool>,

    /// Accepted for compatibility; logs carry no stack traces
    #[arg(long = "zap-stacktrace-level", value_name = "LEVEL")]
    _zap_stacktrace_level: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Encoder {
    #[value(alias = "text")]
    Console,
    Json,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "lower")]
enum Time {
    Epoch,
    Millis,
    Nanos,
    Iso8601,
    Rfc3339,
    Rfc3339Nano,
}

impl FormatTime for Time {
    fn format_time(&self, line: &mut Writer<'_>) -> fmt::Result {
        let now = jiff::Timestamp::now();
        match self {
            Self::Epoch => write!(line, "{}.{:06}", now.as_second(), now.subsec_microsecond()),
            Self::Millis => write!(line, "{}", now.as_millisecond()),
            Self::Nanos => write!(line, "{}", now.as_nanosecond()),
            Self::Iso8601 | Self::Rfc3339 => write!(line, "{now:.3}"),
            Self::Rfc3339Nano => write!(line, "{now:.9}"),
        }
    }
}

fn level(text: &str) -> Result<LevelFilter, &'static str> {
    Ok(match (text.parse::<u32>(), text.to_ascii_lowercase().as_str()) {
        // Installs of the Go controller pass 2, and mean ordinary operation by it.
        (Ok(0..=2), _) | (_, "info") => LevelFilter::INFO,
        (Ok(3..=4), _) | (_, "debug") => LevelFilter::DEBUG,
        (Ok(_), _) | (_, "trace") => LevelFilter::TRACE,
        (_, "warn") => LevelFilter::WARN,
        (_, "error" | "panic") => LevelFilter::ERROR,
        _ => return Err("must be error, warn, info, debug, trace or a number"),
    })
}

/// Installs the process's subscriber.
pub(crate) fn start(flags: &LogFlags, traces: Option<&Traces>) -> anyhow::Result<()> {
    let default_level = if flags.zap_devel == Some(true) { LevelFilter::DEBUG } else { LevelFilter::INFO };
    let level = flags.zap_log_level.unwrap_or(default_level);
    // Libraries stay at warnings, since below that they log every request. RUST_LOG can open them up.
    let libraries = level.min(LevelFilter::WARN);
    let overrides = std::env::var(EnvFilter::DEFAULT_ENV).unwrap_or_default();
    let filter = EnvFilter::try_new(format!("{libraries},jobset={level},{overrides}"))
        .context("correct the variable RUST_LOG")?;

    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_timer(flags.zap_time_encoding)
        // Reporting a closed standard error on standard error would panic.
        .log_internal_errors(false);
    let lines = match (flags.zap_encoder, flags.zap_devel) {
        (Some(Encoder::Json), _) | (None, Some(false)) => {
            lines.json().flatten_event(true).with_span_list(false).boxed()
        }
        _ => lines.with_ansi(std::io::stderr().is_terminal()).with_target(false).boxed(),
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(filter))
        .with(traces.map(Traces::layer))
        .try_init()
        .context("cannot start logging")
}
