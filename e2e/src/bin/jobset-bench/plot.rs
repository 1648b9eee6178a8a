//! The plot: a pair of bars for each time and memory figure that the reference has too.

use crate::results::Figure;

const WIDTH: usize = 780;
const LABELS_END: usize = 320;
const LONGEST_BAR: f64 = 380.0;
const ROW_HEIGHT: usize = 38;
const TOP: usize = 44;
const OURS: &str = "#d9480f";
const THEIRS: &str = "#adb5bd";

/// An SVG of our figures beside the reference's. Each pair has a scale of its own.
pub(crate) fn draw(pairs: &[(&Figure, &Figure)]) -> String {
    let pairs: Vec<_> = pairs.iter().filter(|(ours, _)| !ours.is_factor()).collect();
    let height = TOP + ROW_HEIGHT * pairs.len();
    let mut parts = vec![
        format!(r##"<rect width="{WIDTH}" height="{height}" fill="#fff"/>"##),
        label(24, "Shorter is better"),
        bar(LABELS_END, 14, 13.0, OURS, "jobset-rs"),
        bar(LABELS_END + 100, 14, 13.0, THEIRS, "reference"),
    ];
    for (row, (ours, theirs)) in pairs.into_iter().enumerate() {
        let (y, scale) = (TOP + ROW_HEIGHT * row, LONGEST_BAR / ours.value.max(theirs.value));
        parts.extend([
            label(
                y + 18,
                &format!(r#"<tspan font-weight="bold">{}</tspan>: {}"#, ours.workload, ours.measure),
            ),
            bar(LABELS_END, y, ours.value * scale, OURS, &ours.text()),
            bar(LABELS_END, y + 14, theirs.value * scale, THEIRS, &theirs.text()),
        ]);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n{}\n</svg>\n",
        parts.join("\n")
    )
}

fn label(y: usize, text: &str) -> String {
    format!(r#"<text x="{}" y="{y}" text-anchor="end">{text}</text>"#, LABELS_END - 10)
}

fn bar(x: usize, y: usize, length: f64, colour: &str, text: &str) -> String {
    let (length, baseline) = (length.max(1.0), y + 11);
    format!(
        r#"<rect x="{x}" y="{y}" width="{length:.1}" height="13" fill="{colour}"/><text x="{:.1}" y="{baseline}">{text}</text>"#,
        x as f64 + length + 5.0
    )
}
