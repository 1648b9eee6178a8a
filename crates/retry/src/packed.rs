//! The format of `indexState`. Stored objects depend on it: a change needs a new version.
//!
//! Version 1 is `1:` and then these bits in unpadded base64. A *number* is a 6-bit width followed
//! by that many bits.
//!
//! | Part | Content |
//! |---|---|
//! | replicated Job | numbers: the streak's count, its end in µs, the charges to the set that no list holds |
//! | columns | for restarts, spent, streak count, ends in whole seconds and other ends in µs: numbers for the least value and for the width of the offset from it |
//! | extent | a number, how many indexes follow; a flag, whether they carry outcomes |
//! | each run of equal indexes | a flag and, if set, the run's length as a number; the outcome in 2 bits, if carried; a flag and, if set, a record |
//! | record | restarts, spent and streak count; if that count is not 0, a flag (set for µs) and the streak's end |

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::backoff::MICROS;
use crate::bits::{Reader, Writer, width};
use crate::{IndexRecord, Outcome, Streak};

const VERSION: &str = "1:";
const OUTCOMES: [Outcome; 3] = [Outcome::Open, Outcome::Completed, Outcome::Failed];

/// What the other status fields cannot say.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Packed {
    pub(crate) streak: Streak,
    pub(crate) unlisted_charges: u64,
    /// Empty, or one for each index.
    pub(crate) records: Vec<IndexRecord>,
    /// Empty, or one for each index.
    pub(crate) outcomes: Vec<Outcome>,
}

/// Stores values as offsets from the least of them, in as few bits as the greatest needs.
#[derive(Clone, Copy)]
struct Column {
    base: u64,
    width: u32,
}

impl Column {
    fn fitting(values: impl Iterator<Item = u64> + Clone) -> Self {
        let base = values.clone().min().unwrap_or(0);
        Self { base, width: width(values.max().unwrap_or(0) - base) }
    }

    fn read_header(bits: &mut Reader<'_>) -> Option<Self> {
        let (base, width) = (bits.number()?, bits.number()?);
        (width < 64).then_some(Self { base, width: width as u32 })
    }

    fn write(self, bits: &mut Writer, value: impl Into<u64>) {
        bits.fixed(value.into() - self.base, self.width);
    }

    fn read(self, bits: &mut Reader<'_>) -> Option<u64> {
        Some(self.base + bits.fixed(self.width)?)
    }
}

/// Counters are int32 everywhere else.
fn counter(value: u64) -> Option<u32> {
    i32::try_from(value).ok().map(i32::cast_unsigned)
}

fn streak(count: u64, until: u64) -> Option<Streak> {
    (until <= crate::backoff::micros(jiff::Timestamp::MAX))
        .then_some(Streak { count: counter(count)?, until })
}

impl Packed {
    /// Empty if there is nothing to say.
    pub(crate) fn encode(&self) -> String {
        let used = self.records.iter().filter(|record| **record != IndexRecord::default());
        if used.clone().next().is_none()
            && self.outcomes.is_empty()
            && (self.streak, self.unlisted_charges) == Default::default()
        {
            return String::new();
        }
        let ends = used.clone().filter(|record| record.streak.count > 0).map(|record| record.streak.until);
        let columns @ [restarts, spent, count, coarse, fine] = [
            Column::fitting(used.clone().map(|record| record.restarts.into())),
            Column::fitting(used.clone().map(|record| record.spent.into())),
            Column::fitting(used.map(|record| record.streak.count.into())),
            Column::fitting(ends.clone().filter(|end| end % MICROS == 0).map(|end| end / MICROS)),
            Column::fitting(ends.filter(|end| end % MICROS != 0)),
        ];

        let mut bits = Writer::default();
        let extent = self.records.len().max(self.outcomes.len());
        let header = [self.streak.count.into(), self.streak.until, self.unlisted_charges].into_iter();
        let header = header.chain(columns.into_iter().flat_map(|column| [column.base, column.width.into()]));
        header.chain([extent as u64]).for_each(|number| bits.number(number));
        bits.flag(!self.outcomes.is_empty());

        let row =
            |at: usize| (self.outcomes.get(at).copied(), self.records.get(at).copied().unwrap_or_default());
        let rows: Vec<_> = (0..extent).map(row).collect();
        for run in rows.chunk_by(PartialEq::eq) {
            let (outcome, record) = run[0];
            bits.flag(run.len() > 1);
            if run.len() > 1 {
                bits.number(run.len() as u64);
            }
            if let Some(outcome) = outcome {
                bits.fixed(OUTCOMES.iter().take_while(|known| **known != outcome).count() as u64, 2);
            }
            bits.flag(record != IndexRecord::default());
            if record == IndexRecord::default() {
                continue;
            }
            restarts.write(&mut bits, record.restarts);
            spent.write(&mut bits, record.spent);
            count.write(&mut bits, record.streak.count);
            if record.streak.count > 0 {
                let until = record.streak.until;
                bits.flag(until % MICROS != 0);
                let (column, end) =
                    if until % MICROS != 0 { (fine, until) } else { (coarse, until / MICROS) };
                column.write(&mut bits, end);
            }
        }
        format!("{VERSION}{}", STANDARD_NO_PAD.encode(bits.finish()))
    }

    /// `None` if `text` is not something that [`Self::encode`] wrote for at most `replicas` indexes.
    pub(crate) fn decode(text: &str, replicas: usize) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let bytes = STANDARD_NO_PAD.decode(text.strip_prefix(VERSION)?).ok()?;
        let bits = &mut Reader::new(&bytes);
        let mut packed = Self {
            streak: streak(bits.number()?, bits.number()?)?,
            unlisted_charges: counter(bits.number()?)?.into(),
            ..Self::default()
        };
        let mut column = || Column::read_header(bits);
        let [restarts, spent, count, coarse, fine] = [column()?, column()?, column()?, column()?, column()?];
        let extent = usize::try_from(bits.number()?).ok().filter(|extent| *extent <= replicas)?;
        let has_outcomes = bits.flag()?;
        if has_outcomes {
            packed.outcomes = vec![Outcome::Open; replicas];
        }

        let mut next = 0;
        while next < extent {
            let length = if bits.flag()? { usize::try_from(bits.number()?).ok()? } else { 1 };
            let run = next..next.checked_add(length).filter(|end| *end <= extent)?;
            next = run.end;
            if has_outcomes {
                packed.outcomes[run.clone()].fill(*OUTCOMES.get(bits.fixed(2)? as usize)?);
            }
            if bits.flag()? {
                let mut record = IndexRecord {
                    restarts: counter(restarts.read(bits)?)?,
                    spent: counter(spent.read(bits)?)?,
                    streak: Streak::default(),
                };
                let count = count.read(bits)?;
                if count > 0 {
                    let until = if bits.flag()? {
                        fine.read(bits)?
                    } else {
                        coarse.read(bits)?.checked_mul(MICROS)?
                    };
                    record.streak = streak(count, until)?;
                }
                packed.records.resize(replicas, IndexRecord::default());
                packed.records[run].fill(record);
            }
        }
        bits.is_spent().then_some(packed)
    }
}
