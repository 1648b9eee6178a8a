//! Sets of Job indexes, written as `3,17,40-45`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::MAX_JOBS;

/// A set of Job indexes. It reads numbers and ranges in any order, and is written as batch/v1 writes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexSet {
    /// Ascending, with a gap between any two.
    ranges: Vec<RangeInclusive<u32>>,
}

/// Why a text is not a list of indexes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidIndexes {
    /// An item is neither a number nor a range.
    #[error("{0:?} is not an index or a range; write a list such as 3,17,40-45")]
    Malformed(String),
    /// A range ends before it starts.
    #[error("the range {0}-{1} runs backwards")]
    Backwards(u32, u32),
    /// No JobSet has such an index.
    #[error("{0} is too large, since a JobSet has at most {MAX_JOBS} Jobs")]
    TooLarge(String),
}

impl IndexSet {
    fn from_ranges(mut unsorted: Vec<RangeInclusive<u32>>) -> Self {
        unsorted.sort_unstable_by_key(|range| *range.start());
        let mut ranges: Vec<RangeInclusive<u32>> = Vec::new();
        for range in unsorted {
            match ranges.last_mut() {
                Some(last) if *range.start() <= last.end().saturating_add(1) => {
                    *last = *last.start()..=*last.end().max(range.end());
                }
                _ => ranges.push(range),
            }
        }
        Self { ranges }
    }

    /// Whether the index is in the set.
    pub fn contains(&self, index: u32) -> bool {
        let position = self.ranges.partition_point(|range| *range.end() < index);
        self.ranges.get(position).is_some_and(|range| range.contains(&index))
    }

    /// The indexes, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.ranges.iter().cloned().flatten()
    }

    /// How many indexes there are.
    pub fn len(&self) -> usize {
        self.ranges.iter().map(|range| (range.end() - range.start()) as usize + 1).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The highest index.
    pub fn last(&self) -> Option<u32> {
        self.ranges.last().map(|range| *range.end())
    }

    /// The indexes that are in any of the sets.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::from_ranges(sets.into_iter().flat_map(|set| set.ranges.iter().cloned()).collect())
    }
}

impl FromIterator<u32> for IndexSet {
    fn from_iter<I: IntoIterator<Item = u32>>(indexes: I) -> Self {
        Self::from_ranges(indexes.into_iter().map(|index| index..=index).collect())
    }
}

impl FromStr for IndexSet {
    type Err = InvalidIndexes;

    fn from_str(text: &str) -> Result<Self, InvalidIndexes> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let ranges: Result<Vec<_>, _> = text.split(',').map(parse_range).collect();
        Ok(Self::from_ranges(ranges?))
    }
}

fn parse_range(item: &str) -> Result<RangeInclusive<u32>, InvalidIndexes> {
    let excerpt = |text: &str| text.trim().chars().take(40).collect();
    let parse_index = |digits: &str| {
        let digits = digits.trim();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(InvalidIndexes::Malformed(excerpt(item)));
        }
        match digits.parse() {
            Ok(index) if index < MAX_JOBS => Ok(index),
            _ => Err(InvalidIndexes::TooLarge(excerpt(digits))),
        }
    };
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let (first, last) = (parse_index(first)?, parse_index(last)?);
    if first > last {
        return Err(InvalidIndexes::Backwards(first, last));
    }
    Ok(first..=last)
}

impl TryFrom<&IntOrString> for IndexSet {
    type Error = InvalidIndexes;

    fn try_from(list: &IntOrString) -> Result<Self, InvalidIndexes> {
        match list {
            IntOrString::Int(index) => index.to_string().parse(),
            IntOrString::String(text) => text.parse(),
        }
    }
}

impl From<IndexSet> for IntOrString {
    fn from(indexes: IndexSet) -> Self {
        Self::String(indexes.to_string())
    }
}

impl fmt::Display for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, range) in self.ranges.iter().enumerate() {
            if position > 0 {
                f.write_str(",")?;
            }
            let (first, last) = (range.start(), range.end());
            match last - first {
                0 => write!(f, "{first}")?,
                1 => write!(f, "{first},{last}")?,
                _ => write!(f, "{first}-{last}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_in_any_order_and_written_in_one() {
        for (text, written, len) in [
            ("", "", 0),
            ("9", "9", 1),
            (" 17, 3 ,40 - 45", "3,17,40-45", 8),
            ("4,3,3", "3,4", 2),
            ("0-9,2-3,10", "0-10", 11),
            ("007,99999", "7,99999", 2),
        ] {
            let set: IndexSet = text.parse().unwrap();
            assert_eq!((set.to_string().as_str(), set.len()), (written, len), "{text}");
            assert_eq!((0..MAX_JOBS).filter(|index| set.contains(*index)).collect::<IndexSet>(), set);
            assert_eq!(set.iter().last(), set.last());
        }
    }

    #[test]
    fn an_error_quotes_the_item_at_fault() {
        let malformed = |item: &str| InvalidIndexes::Malformed(item.into());
        for (text, error) in [
            ("1,,2", malformed("")),
            ("1,", malformed("")),
            ("-1", malformed("-1")),
            ("+1", malformed("+1")),
            ("1-2-3", malformed("1-2-3")),
            ("3 4", malformed("3 4")),
            ("1,...", malformed("...")),
            ("5-3", InvalidIndexes::Backwards(5, 3)),
            ("0-100000", InvalidIndexes::TooLarge("100000".into())),
            ("99999999999", InvalidIndexes::TooLarge("99999999999".into())),
        ] {
            assert_eq!(text.parse::<IndexSet>(), Err(error), "{text}");
        }
        assert_eq!(IndexSet::try_from(&IntOrString::Int(-1)), Err(malformed("-1")));
    }
}
