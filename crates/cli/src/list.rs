//! `list`: one line for each set.

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use jiff::Timestamp;
use jobset_api::{JobSet, Phase};
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, ResourceExt};
use serde::Serialize;

use crate::Exit;
use crate::cluster::{self, Flags};
use crate::output::{Format, duration, note, plain, print, terminal_size};
use crate::set::StoredSet;
use crate::status::{Jobs, Progress, Summary, phase_word};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// List the sets of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the sets with these labels, such as team=vision
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Print the list for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    namespace: String,
    name: String,
    phase: Phase,
    #[serde(flatten)]
    progress: Progress,
    total_restarts: u64,
    creation_timestamp: Option<Timestamp>,
    /// What it waits for, or how it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let (client, kind) = (flags.connect().await?, ApiResource::erase::<JobSet>(&()));
    let place = if args.all_namespaces {
        "any namespace".into()
    } else {
        format!("namespace {}", client.default_namespace())
    };
    // Untyped, so that one set that cannot be decoded does not hide the others.
    let sets: Api<DynamicObject> = if args.all_namespaces {
        Api::all_with(client, &kind)
    } else {
        Api::default_namespaced_with(client, &kind)
    };
    let (now, mut lines, mut exit) = (Timestamp::now(), Vec::new(), Exit::Success);
    let add = |object: DynamicObject| match serde_json::to_value(&object).and_then(StoredSet::try_from) {
        Ok(set) => lines.push(Line::new(&set, now)),
        Err(error) => {
            note(&format!("error: JobSet {} cannot be read: {error}", object.name_any()));
            exit = Exit::Trouble;
        }
    };
    cluster::list(&sets, args.selector.as_deref().unwrap_or_default(), add).await?;
    match args.output {
        Some(format) => format.print(&lines)?,
        None if lines.is_empty() => note(&format!("No JobSet found in {place}.")),
        None => print(&draw(&lines, args.all_namespaces, now))?,
    }
    Ok(exit)
}

impl Line {
    /// The status has all that a line needs, so no Job is read.
    fn new(set: &StoredSet, now: Timestamp) -> Self {
        let summary = Summary::new(set, &Jobs::new(), now);
        Self {
            progress: summary.progress(),
            namespace: summary.namespace,
            name: summary.name,
            phase: summary.phase,
            total_restarts: summary.total_restarts,
            creation_timestamp: set.creation_timestamp().map(|time| time.0),
            message: summary.message,
        }
    }

    fn cells(&self, now: Timestamp) -> [String; 8] {
        let Progress { total, succeeded, failed, cancelled } = self.progress;
        let age = self.creation_timestamp.map_or(0, |created| now.as_second() - created.as_second());
        [
            plain(&self.namespace),
            plain(&self.name),
            phase_word(self.phase),
            format!("{}/{total}", succeeded + failed + cancelled),
            failed.to_string(),
            self.total_restarts.to_string(),
            duration(age),
            plain(self.message.as_deref().unwrap_or_default()),
        ]
    }
}

fn draw(lines: &[Line], with_namespace: bool, now: Timestamp) -> String {
    let header =
        ["NAMESPACE", "NAME", "PHASE", "FINISHED", "FAILED", "RESTARTS", "AGE", "MESSAGE"].map(String::from);
    let rows: Vec<_> = [header].into_iter().chain(lines.iter().map(|line| line.cells(now))).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let columns = terminal_size().map_or(usize::MAX, |(_, columns)| columns);
    let mut table = String::new();
    for [cells @ .., message] in &rows {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(widths).skip(usize::from(!with_namespace)) {
            line += &pad_str(cell, width + 3, Alignment::Left, None);
        }
        line += message;
        table += &truncate_str(line.trim_end(), columns, "…");
        table.push('\n');
    }
    table
}
