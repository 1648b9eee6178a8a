//! Index lists as batch/v1 writes them: `0,2-5,7,8`.

use std::ops::RangeInclusive;

/// What a list ends in when it was cut.
pub(crate) const CUT: &str = "...";

/// Writes ascending indexes as ranges. A list longer than `max_bytes` is cut and ends in `...`.
pub fn write_ranges(indexes: impl IntoIterator<Item = u32>, max_bytes: usize) -> String {
    let mut indexes = indexes.into_iter().peekable();
    let mut text = String::new();
    while let Some(first) = indexes.next() {
        let mut last = first;
        while let Some(next) = indexes.next_if(|next| Some(*next) == last.checked_add(1)) {
            last = next;
        }
        let item = match last - first {
            0 => first.to_string(),
            1 => format!("{first},{last}"),
            _ => format!("{first}-{last}"),
        };
        if !text.is_empty() {
            text.push(',');
        }
        if text.len() + item.len() > max_bytes {
            return text + CUT;
        }
        text += &item;
    }
    text
}

/// Reads a list, as far as it goes if it was cut. `None` unless it ascends and stays below `replicas`.
pub(crate) fn read_ranges(text: &str, replicas: u32) -> Option<Vec<RangeInclusive<u32>>> {
    let mut ranges = Vec::new();
    let mut lowest_allowed = 0;
    for item in text.strip_suffix(CUT).unwrap_or(text).split_terminator(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        if first < lowest_allowed || first > last || last >= replicas {
            return None;
        }
        lowest_allowed = last + 1;
        ranges.push(first..=last);
    }
    Some(ranges)
}
