//! Statuses that nothing of ours wrote.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use jobset_api::Action::*;
use jobset_retry::Outcome;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const SIZE: u32 = 8;

/// Mostly what a field may hold, and often the edge of it.
fn number() -> impl Strategy<Value = u64> {
    let edges = [i32::MAX as u64, 1 << 31, 1 << 32, 253_402_207_200_999_999, 1 << 58, u64::MAX >> 1];
    prop_oneof![12 => 0..3u64, 1 => select(edges.to_vec()), 1 => 0..70u64]
}

/// Text that follows the grammar of version 1 through its header, so that noise reaches the rows.
fn packed() -> impl Strategy<Value = String> {
    let rows = prop::collection::vec(prop::bool::weighted(0.4), 0..64);
    (prop::collection::vec(number(), 14), rows).prop_map(|(header, rows)| {
        let mut bits = String::new();
        for number in header {
            let width = (u64::BITS - number.leading_zeros()) as usize;
            bits += &format!("{width:06b}{}", &format!("{number:064b}")[64 - width..]);
        }
        bits.extend(rows.into_iter().map(|bit| if bit { '1' } else { '0' }));
        let byte =
            |bits: &[u8]| u8::from_str_radix(&format!("{:0<8}", str::from_utf8(bits).unwrap()), 2).unwrap();
        let bytes: Vec<_> = bits.as_bytes().chunks(8).map(byte).collect();
        // Spare bits are refused, so of all the ways to cut it short, one that reads is preferred.
        let texts = || (0..=bytes.len()).map(|end| format!("1:{}", STANDARD_NO_PAD.encode(&bytes[..end])));
        texts().skip(10).find(|text| reads(text)).or(texts().next_back()).unwrap()
    })
}

fn reads(text: &str) -> bool {
    Ledger::read(&spec(&[SIZE]), &status_with(json!({"indexState": text}))).1.is_empty()
}

fn status() -> impl Strategy<Value = JobSetStatus> {
    let count = || prop_oneof![0..3, select(vec![-1, i32::MIN, i32::MAX - 1, i32::MAX])];
    let list = || prop::collection::vec(count(), 0..12);
    let ranges = || r"([0-8][,\-]){0,3}[0-8]?(\.\.\.)?|[+\-,. 0-9]{0,12}";
    ([count(), count(), count(), count(), count()], [list(), list()], [ranges(), ranges()], packed())
        .prop_map(|(counts, lists, ranges, packed)| JobSetStatus {
            restarts: counts[0],
            restarts_count_towards_max: counts[1],
            restart_streak: serde_json::from_value(
                json!({"count": counts[2], "notBefore": "1969-01-01T00:00:00.000000Z"}),
            )
            .unwrap(),
            ..status_with(json!({
                "restarts": counts[3], "restartsCountTowardsMax": counts[4],
                "jobRestarts": lists[0], "jobRestartsCountTowardsMax": lists[1],
                "completedIndexes": ranges[0], "failedIndexes": ranges[1], "indexState": packed,
            }))
        })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_status_takes_a_verdict_that_lasts(
        mut status in status(),
        action in select(vec![RestartJob, RestartJobAndIgnoreMaxRestarts, RestartReplicatedJob, RestartJobSet, FailJob]),
        index in 0..SIZE,
        max_per_index in select(vec![None, Some(1), Some(i32::MAX as u32)]),
    ) {
        let (spec, slot) = (spec(&[SIZE]), slot(0, index));
        let (mut ledger, _) = Ledger::read(&spec, &status);
        let before = (ledger.total_restarts(), ledger.used());
        let ruling = ledger.apply(action, slot, Limits { max_per_index, ..limits(i32::MAX as u32) }, failed(at(0)));
        ledger.write(&spec, &mut status, at(0));

        let (again, damage) = Ledger::read(&spec, &status);
        let restarted = matches!(ruling, Ruling::Restart { .. });
        prop_assert_eq!(again.total_restarts(), before.0 + u64::from(restarted));
        prop_assert!((before.1..=before.1 + 1).contains(&again.used()));
        prop_assert_eq!(again.entries[0].outcomes(), ledger.entries[0].outcomes());
        prop_assert!(!restarted || damage.is_empty(), "a restart writes the replicated Job afresh: {:?}", damage);
    }

    #[test]
    fn any_indexes_come_back_from_their_ranges_and_a_cut_list_adds_none(
        indexes in prop::collection::btree_set(0..40u32, 0..40),
        room in 0..120usize,
    ) {
        let text = jobset_retry::write_ranges(indexes.iter().copied(), room);
        let ledger = read(&spec(&[40]), &status_with(json!({"failedIndexes": text})));
        let back: Vec<_> = (0..40).filter(|index| ledger.entries[0].outcome(*index) == Outcome::Failed).collect();
        prop_assert!(text.len() <= room + ",...".len());
        prop_assert!(indexes.iter().take(back.len()).eq(&back), "{} gave {:?}", text, back);
        prop_assert_eq!(back.len() < indexes.len(), text.ends_with("..."));
    }
}

#[test]
fn the_noise_is_read_often_enough_to_mean_something() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::new(seeded(1));
    let read = (0..200).filter(|_| reads(&packed().new_tree(&mut runner).unwrap().current())).count();
    assert!((10..190).contains(&read), "{read} of 200");
}
