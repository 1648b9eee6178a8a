//! The figures of a run, as a Markdown table.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::rig::Side;

/// What a figure should not exceed.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Unset,
    /// This share of the reference's figure.
    Ratio(f64),
    /// This value, in the figure's own unit.
    AtMost(f64),
}

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Mebibytes,
    Factor,
}

/// One measurement of one controller.
#[derive(Clone, Copy)]
pub(crate) struct Figure {
    pub workload: &'static str,
    pub measure: &'static str,
    pub value: f64,
    pub target: Target,
    unit: Unit,
}

impl Figure {
    pub(crate) fn time(
        workload: &'static str,
        measure: &'static str,
        time: Duration,
        target: Target,
    ) -> Self {
        Self { workload, measure, value: time.as_secs_f64(), target, unit: Unit::Seconds }
    }

    pub(crate) fn memory(workload: &'static str, measure: &'static str, value: f64, target: Target) -> Self {
        Self { workload, measure, value, target, unit: Unit::Mebibytes }
    }

    pub(crate) fn factor(workload: &'static str, measure: &'static str, value: f64, target: Target) -> Self {
        Self { workload, measure, value, target, unit: Unit::Factor }
    }

    pub(crate) fn text(&self) -> String {
        let value = self.value;
        match self.unit {
            Unit::Seconds if value < 0.1 => format!("{:.1} ms", value * 1000.0),
            Unit::Seconds if value < 10.0 => format!("{value:.2} s"),
            Unit::Seconds => format!("{value:.1} s"),
            Unit::Mebibytes => format!("{value:.1} MiB"),
            Unit::Factor => format!("{value:.3}"),
        }
    }
}

pub(crate) struct Results {
    shrink: u32,
    ours: Vec<Figure>,
    reference: Vec<Figure>,
}

impl Results {
    pub(crate) fn new(shrink: u32) -> Self {
        Self { shrink, ours: Vec::new(), reference: Vec::new() }
    }

    pub(crate) fn add(&mut self, side: Side, figures: Vec<Figure>) {
        figures.iter().for_each(|figure| eprintln!("  {}: {}", figure.measure, figure.text()));
        match side {
            Side::Ours => self.ours.extend(figures),
            Side::Reference => self.reference.extend(figures),
        }
    }

    /// Each of our figures, with the reference's if there is one.
    fn rows(&self) -> impl Iterator<Item = (Figure, Option<Figure>)> {
        self.ours.iter().map(|ours| {
            let same = |theirs: &&Figure| (theirs.workload, theirs.measure) == (ours.workload, ours.measure);
            (*ours, self.reference.iter().find(same).copied())
        })
    }

    pub(crate) fn table(&self) -> String {
        let head =
            ["Workload", "Measure", "jobset-rs", "Reference", "Ratio", "Target", "Met"].map(String::from);
        let mut lines = vec![head];
        lines.extend(self.rows().map(|(ours, theirs)| cells(ours, theirs)));
        let widths: [usize; 7] =
            std::array::from_fn(|n| lines.iter().map(|line| line[n].len()).max().unwrap());
        lines.insert(1, widths.map(|width| "-".repeat(width)));
        let draw = |line: &[String; 7]| {
            let padded: Vec<_> =
                line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            format!("| {} |\n", padded.join(" | "))
        };
        let table: String = lines.iter().map(draw).collect();
        match self.shrink {
            1 => table,
            shrink => format!("{table}\nSizes were divided by {shrink}, so the targets do not apply.\n"),
        }
    }

    pub(crate) fn save(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("results.md"), self.table()).unwrap();
        let pairs: Vec<_> = self.rows().filter_map(|(ours, theirs)| Some((ours, theirs?))).collect();
        fs::write(folder.join("results.svg"), crate::plot::draw(&pairs)).unwrap();
    }
}

fn cells(ours: Figure, theirs: Option<Figure>) -> [String; 7] {
    let ratio = theirs.map(|theirs| ours.value / theirs.value);
    let (target, met) = match ours.target {
        Target::Unset => (String::new(), None),
        Target::Ratio(limit) => (format!("ratio {limit}"), ratio.map(|ratio| ratio <= limit)),
        Target::AtMost(limit) => (limit.to_string(), Some(ours.value <= limit)),
    };
    [
        ours.workload.to_owned(),
        ours.measure.to_owned(),
        ours.text(),
        theirs.map(|theirs| theirs.text()).unwrap_or_default(),
        ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
        target,
        met.map_or("", |met| if met { "yes" } else { "no" }).to_owned(),
    ]
}
