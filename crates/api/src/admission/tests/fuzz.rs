//! Annotations put together from the pieces of YAML, at random.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::PolicyAnnotation;

const OPENINGS: &[&str] = &[
    "",
    "activeDeadlineSeconds: ",
    "failurePolicy:\n  maxRestarts: ",
    "failurePolicy:\n  rules:\n  - action: FailJob\n    name: ",
    "failurePolicy:\n  rules:\n  - action: FailJob\n    onJobFailureMessagePatterns:\n    - ",
    "indexPolicies:\n- replicatedJob: a\n  maxFailedIndexes: ",
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{", "}", "[", "]", ", ", ": ", "- ", "? ", " ", "\n", "\n  ", "\t", "\r", "#", "'", "\"", "\\", "|", ">-", "|9",
    "&a ", "*a", "<<: ", "!", "!!binary ", "!!int ", "!!str ", "!!float ", "!!set ", "!include ", "---\n", "...\n",
    "%YAML 1.1\n", "~", "null", "yes", "1", "-1", "0x1F", "0o7", "010", "1_0", "1e999", ".nan", "-.inf", "5%",
    "9223372036854775808", "x", "é", "\u{0}", "\u{85}", "\u{2028}", "\u{FEFF}", "\"\\ud800\"", "failurePolicy", "rules",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn admission_refuses_every_annotation_that_the_controller_cannot_read(
        opening in select(OPENINGS),
        pieces in proptest::collection::vec(select(PIECES), 0..7),
    ) {
        let text = opening.to_owned() + &pieces.concat();
        let mut set = manifest("");
        set["metadata"]["annotations"][crate::keys::POLICY] = text.as_str().into();
        let violations = review(&set, Features::default()).violations;
        let mut lines: Vec<_> = violations.iter().map(ToString::to_string).collect();
        prop_assert!(lines.iter().all(|line| line.contains(crate::keys::POLICY)), "{:?}", lines);
        if let Err(error) = PolicyAnnotation::parse(&text) {
            prop_assert!(!lines.is_empty(), "admitted, and then: {}", error);
            lines.push(error.to_string());
        }
        prop_assert!(lines.iter().all(|line| !line.is_empty() && !line.contains(char::is_control)), "{:?}", lines);
    }
}
