//! The figures of a run, as a Markdown table.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::rig::Side;
use crate::workloads::Workload;

#[derive(Clone, Copy, Deserialize, Serialize)]
enum Unit {
    Seconds,
    Mebibytes,
    Factor,
    Count,
}

/// One measurement of one controller.
#[derive(Deserialize, Serialize)]
pub(crate) struct Figure {
    pub workload: String,
    pub measure: String,
    pub value: f64,
    unit: Unit,
}

impl Figure {
    fn new(workload: &str, measure: &str, value: f64, unit: Unit) -> Self {
        Self { workload: workload.into(), measure: measure.into(), value, unit }
    }

    pub(crate) fn time(workload: &str, measure: &str, time: Duration) -> Self {
        Self::new(workload, measure, time.as_secs_f64(), Unit::Seconds)
    }

    pub(crate) fn memory(workload: &str, measure: &str, mebibytes: f64) -> Self {
        Self::new(workload, measure, mebibytes, Unit::Mebibytes)
    }

    pub(crate) fn factor(workload: &str, measure: &str, value: f64) -> Self {
        Self::new(workload, measure, value, Unit::Factor)
    }

    pub(crate) fn count(workload: &str, measure: &str, count: u32) -> Self {
        Self::new(workload, measure, count.into(), Unit::Count)
    }

    pub(crate) fn is_factor(&self) -> bool {
        matches!(self.unit, Unit::Factor)
    }

    pub(crate) fn text(&self) -> String {
        let value = self.value;
        match self.unit {
            Unit::Seconds if value < 0.1 => format!("{:.1} ms", value * 1000.0),
            Unit::Seconds if value < 10.0 => format!("{value:.2} s"),
            Unit::Seconds => format!("{value:.1} s"),
            Unit::Mebibytes => format!("{value:.1} MiB"),
            Unit::Factor => format!("{value:.3}"),
            Unit::Count => format!("{value:.0}"),
        }
    }
}

/// The figures of each workload and controller.
#[derive(Deserialize, Serialize)]
pub(crate) struct Results {
    shrink: u32,
    ours: BTreeMap<Workload, Vec<Figure>>,
    reference: BTreeMap<Workload, Vec<Figure>>,
}

impl Results {
    pub(crate) fn new(shrink: u32) -> Self {
        Self { shrink, ours: BTreeMap::new(), reference: BTreeMap::new() }
    }

    /// What an earlier run saved, if it used the same sizes.
    pub(crate) fn load(folder: &Path, shrink: u32) -> Result<Self, String> {
        let path = folder.join("results.json");
        let unreadable = |error: &dyn Display| format!("cannot read {}: {error}", path.display());
        let text = fs::read_to_string(&path).map_err(|error| unreadable(&error))?;
        let saved: Self = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
        if saved.shrink != shrink {
            return Err(format!("{} was measured with --shrink {}", path.display(), saved.shrink));
        }
        Ok(saved)
    }

    /// Takes the place of any earlier figures of that workload and side.
    pub(crate) fn set(&mut self, workload: Workload, side: Side, figures: Vec<Figure>) {
        for figure in &figures {
            eprintln!("  {}: {}", figure.measure, figure.text());
        }
        match side {
            Side::Ours => self.ours.insert(workload, figures),
            Side::Reference => self.reference.insert(workload, figures),
        };
    }

    /// Each of our figures, with the reference's if there is one.
    fn rows(&self) -> impl Iterator<Item = (&Figure, Option<&Figure>)> {
        self.ours.iter().flat_map(|(workload, ours)| {
            let theirs = self.reference.get(workload).map_or(&[][..], Vec::as_slice);
            ours.iter().map(|ours| (ours, theirs.iter().find(|theirs| theirs.measure == ours.measure)))
        })
    }

    pub(crate) fn table(&self) -> String {
        let head = ["Workload", "Measure", "jobset-rs", "Reference", "Ratio"].map(String::from);
        let mut lines = vec![head];
        lines.extend(self.rows().map(|(ours, theirs)| cells(ours, theirs)));
        let widths: [usize; 5] =
            std::array::from_fn(|n| lines.iter().map(|line| line[n].len()).max().unwrap());
        lines.insert(1, widths.map(|width| "-".repeat(width)));
        let draw = |line: &[String; 5]| {
            let padded: Vec<_> =
                line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            format!("| {} |\n", padded.join(" | "))
        };
        let table: String = lines.iter().map(draw).collect();
        match self.shrink {
            1 => table,
            shrink => format!("{table}\nSizes were divided by {shrink}.\n"),
        }
    }

    pub(crate) fn save(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("results.json"), serde_json::to_string_pretty(self).unwrap()).unwrap();
        fs::write(folder.join("results.md"), self.table()).unwrap();
        let pairs: Vec<_> = self.rows().filter_map(|(ours, theirs)| Some((ours, theirs?))).collect();
        fs::write(folder.join("results.svg"), crate::plot::draw(&pairs)).unwrap();
    }
}

fn cells(ours: &Figure, theirs: Option<&Figure>) -> [String; 5] {
    let ratio = theirs.map(|theirs| ours.value / theirs.value);
    [
        ours.workload.clone(),
        ours.measure.clone(),
        ours.text(),
        theirs.map(|theirs| theirs.text()).unwrap_or_default(),
        ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
    ]
}
