//! The tables give what Go's `regexp` does.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// A pattern, a text that it matches and one that it does not.
const MATCHES: &[(&str, &str, &str)] = &[
    ("code [0-9]+", "exit code 42.", "Code 42"),
    ("a{", "a{", "a"),
    ("{a}", "{a}", "a"),
    ("a{,2}", "a{,2}", "aa"),
    ("a{01}", "a{01}", "a"),
    ("^a{2,3}$", "aaa", "aaaa"),
    (r"\Qa.b\E+$", "a.bb", "axb"),
    (r"\Q(", "(", ""),
    (r"\d", "7", "٣"),
    (r"\w", "_", "é"),
    (r"\s", "\x0C", "\x0B\u{A0}"),
    (r"[[:space:]]", "\x0B", "\u{A0}"),
    (r"\bb", "éb", "ab"),
    (r"a\B", "ab", "aé"),
    (r"\<a\>", "<a>", "a"),
    (r"\101\x42\x{43}\0", "ABC\0", "ABC"),
    ("[a&&b]", "&", "c"),
    ("[a~~b]", "~", "c"),
    ("^[a[b]]$", "[]", "b"),
    ("[]a]", "]", "b"),
    ("[^]a]", "\n", "]"),
    (r"[\d-z]", "-", "a"),
    ("[:alpha:]", ":", "b"),
    ("[[:^alpha:]]", "é", "a"),
    ("a$", "a", "a\n"),
    ("(?m)a$", "a\nb", "a\r\n"),
    ("a.b", "a\rb", "a\nb"),
    ("(?s)a.b", "a\nb", "ab"),
    ("(?i)k", "\u{212A}", "c"),
    (r"(?i)\W", "-", "\u{17F}"),
    ("(a(?i)b|c)d", "Cd", "CD"),
    ("^a(?i)*$", "aa", "A"),
    ("^*a", "ba", "b"),
    ("(?P<1>a)(?<1>b)", "ab", "a"),
    (r"\p{Greek}\PL\p{^Lu}", "α1a", "α1A"),
    (r"a|\x{D800}", "a", "b"),
    ("a #b", "a #b", "a"),
];

const REFUSED: &[&str] = &[
    "(",
    ")",
    "[a",
    "[]",
    "[z-a]",
    r"[a-\d]",
    r"[\b]",
    "[[:nope:]]",
    "*a",
    "a|+",
    "a**",
    "a++",
    "a{2}{3}",
    "{2}",
    "a{2,1}",
    "a{1001}",
    "(a{100}){11}",
    "a{99999999999999999999}",
    "\\",
    r"\1",
    r"\8",
    r"\e",
    r"\C",
    r"\Z",
    r"\E",
    r"\u0041",
    r"\x4",
    r"\x{}",
    r"\x{110000}",
    r"\p{Alphabetic}",
    r"\p{IsGreek}",
    r"\p{L",
    "(?x)a",
    "(?u)a",
    "(?-)a",
    "(?i-:a)",
    "(?=a)",
    "(?<!a)",
    "(?P<>a)",
    "(?P=n)",
];

#[test]
fn patterns_match_as_in_go() {
    for (pattern, hit, miss) in MATCHES {
        let regex = compile(pattern).unwrap_or_else(|error| panic!("{pattern}: {error}"));
        assert!(regex.is_match(hit) && !regex.is_match(miss), "{pattern} became {regex}");
    }
}

#[test]
fn patterns_are_refused_as_in_go() {
    for pattern in REFUSED {
        assert!(check(pattern).is_err() && compile(pattern).is_err(), "{pattern}");
    }
}

/// `hack/go-patterns.go` wrote the file, with Go 1.26.
#[test]
fn random_patterns_are_read_as_go_read_them() {
    let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/src/pattern/go.jsonl")).unwrap();
    let (texts, cases) = file.split_once('\n').unwrap();
    let texts: Vec<String> = serde_json::from_str(texts).unwrap();
    let differs = |line: &&str| {
        let (pattern, in_go): (String, Option<String>) = serde_json::from_str(line).unwrap();
        let matches =
            |regex: Regex| texts.iter().map(|text| if regex.is_match(text) { '1' } else { '0' }).collect();
        compile(&pattern).ok().map(matches) != in_go
    };
    assert!(cases.lines().count() >= 2000);
    assert_eq!(cases.lines().filter(differs).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_largest_patterns_compile_and_larger_ones_are_refused() {
    let nested = |depth| format!("{}a{}", "(b|c".repeat(depth), ")".repeat(depth));
    for (largest, larger) in [
        ("a".repeat(MAX_BYTES), "a".repeat(MAX_BYTES + 1)),
        (nested(32), nested(33)),
        (r"\pL{99}".into(), r"\pL{100}".into()),
        (".{1000}".repeat(4), ".{1000}".repeat(5)),
    ] {
        assert!(compile(&largest).is_ok(), "{largest}");
        assert!(check(&larger).is_err(), "{larger}");
    }
}

/// `regex` folds a class one code point at a time, so the translation must leave it nothing to fold.
#[test]
fn case_is_folded_before_regex_sees_the_pattern() {
    for (class, hit, miss) in [(r"[\s\S]", "é", ""), ("[ā-\u{10FFFF}]", "k", "a"), (r"\P{Lu}", "1", "a")] {
        let regex = compile(&format!("(?i){}", class.repeat(3))).unwrap();
        assert!(!regex.as_str().contains("(?i"), "{class}");
        assert!(regex.is_match(&hit.repeat(3)) && !regex.is_match(&miss.repeat(3)), "{class}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn check_foretells_compile(parts in proptest::collection::vec(prop_oneof![
        select(MATCHES).prop_map(|(pattern, ..)| pattern.to_owned()),
        r"[\\()\[\]{}|*+?^$.,:<>aipxQE0-3é\n-]{1,3}",
    ], 1..5)) {
        let pattern = parts.concat();
        let outcome = check(&pattern);
        prop_assert_eq!(&outcome, &compile(&pattern).map(drop));
        prop_assert!(outcome.err().is_none_or(|error| !error.to_string().contains('\n')));
    }

    #[test]
    fn a_quoted_text_matches_only_itself(text in r"[ -DF-~é\n]{0,8}") {
        let regex = compile(&format!(r"^\Q{text}\E$")).unwrap();
        let longer = text.clone() + "x";
        prop_assert!(regex.is_match(&text) && !regex.is_match(&longer));
    }
}
