//! The expected values are what kubectl 1.34 makes of the same input.

use jobset_api::admission::Segment;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::finding::Severity;

const HEAD: &str = "apiVersion: a/v1\nkind: K\n";

fn parse(bytes: impl AsRef<[u8]>) -> Manifest {
    Manifest::parse(Source::decode("test".into(), bytes.as_ref()))
}

fn messages(manifest: &Manifest, severity: Severity) -> Vec<&str> {
    manifest.findings.iter().filter(|found| found.severity == severity).map(|found| &*found.message).collect()
}

fn specs(bytes: impl AsRef<[u8]>) -> Value {
    let manifest = parse(bytes);
    assert_eq!(messages(&manifest, Severity::Error), [""; 0]);
    manifest.objects.iter().map(|object| object.value["spec"].clone()).collect()
}

fn json_object(spec: &str) -> String {
    format!(r#"{{"apiVersion": "a/v1", "kind": "K", "spec": {spec}}}"#)
}

#[test]
fn values_mean_what_they_mean_to_kubectl() {
    for (written, expected) in [
        ("[0644, 0o17, 0x1F, -0b11, 1_000, 089, +1, -0]", json!([420, 15, 31, -3, 1000, 89, 1, 0])),
        ("[1e3, 1.0, .5, 5., 1.10, 99999999999999999999]", json!([1000, 1, 0.5, 5, 1.1, 1e20])),
        ("[y, N, yes, On, OFF, ~, Null]", json!([true, false, true, true, false, null, null])),
        (
            "[1:30, 2001-01-01, 1e999, &c 1234e567, _1, 0x, inf, ._5, -inf]",
            json!(["1:30", "2001-01-01", "1e999", "1234e567", "_1", "0x", "inf", "._5", "-inf"]),
        ),
        ("[!!str 1, !!int '3', !!binary aGk=, 'no']", json!(["1", 3, "hi", "no"])),
        ("{1: a, y: b, 0644: c}", json!({"1": "a", "true": "b", "420": "c"})),
        ("{a: {x: 1}, a: {z: 2}}", json!({"a": {"z": 2}})),
        ("[&b {p: 1}, {<<: *b, p: 0}, {p: 0, <<: *b}]", json!([{"p": 1}, {"p": 0}, {"p": 1}])),
        ("{<<: [{p: 1}, {p: 2, r: 2}]}", json!({"p": 1, "r": 2})),
        ("a?b", json!("a?b")),
        ("[\n \t'?', \"\\\\/\"\n \t]", json!(["?", "\\/"])),
        ("|\n  -\ta\n  \tb", json!("-\ta\n\tb\n")),
        ("{'<<': 1}", json!({"<<": 1})),
        ("\n  a: [\n  1,\n2\n]", json!({"a": [1, 2]})),
        ("|\r\n  a\r\n  b", json!("a\nb\n")),
        ("[é, -, --, -c, a:b, _, 'x -]', -]", json!(["é", "-", "--", "-c", "a:b", "_", "x -]", "-"])),
    ] {
        assert_eq!(specs(format!("{HEAD}spec: {written}")), json!([expected]), "{written}");
    }
}

#[test]
fn every_form_of_file_gives_the_same_objects() {
    let yaml = format!("# two\n---\n{HEAD}spec: é\n--- # next\nnull\n---\n{HEAD}spec: 2\n---\n");
    let (first, second) = (json_object("\n\t\"\\u00e9\""), json_object("2.0"));
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{yaml}").encode_utf16().flat_map(bytes).collect();
    for file in [
        yaml.clone().into_bytes(),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("{first}{second}\n").into(),
        format!("{first}\n---\n\u{feff}{HEAD}spec: 2").into(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{first}, {second},]}}"#).into(),
        "apiVersion: a/v1\nkind: KList\nitems: [{spec: é}, {spec: 2}]".into(),
    ] {
        assert_eq!(specs(&file), json!(["é", 2]), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn refusals_name_their_cause() {
    // Unoptimized, the library needs the main thread's stack for 100 levels, and a test's is smaller.
    std::thread::Builder::new().stack_size(8 << 20).spawn(check_refusals).unwrap().join().unwrap();
}

fn check_refusals() {
    let spec = |text: &str| format!("{HEAD}spec: {text}");
    let doubling = |level| format!("\n  a{level}: &a{level} [*a{0}, *a{0}]", level - 1);
    let nesting = |level| format!("\n  a{level}: &a{level} [[[[*a{}]]]]", level - 1);
    let mut wrong = Vec::new();
    for (file, cause) in [
        (spec(".inf"), "JSON cannot hold"),
        (spec("{~: a}"), "key cannot be null"),
        (spec("{[a]: a}"), "key cannot be a list"),
        (spec("{{ .Values.x }}"), "render the template"),
        (spec("{<<: 1}"), "needs a mapping"),
        (spec("&a [*a]"), "Recursive"),
        (spec(&format!("&a 1\n---\n{HEAD}spec: *a")), "unknown"),
        ("{apiVersion: v1, kind: List, items: null}".into(), "needs `items`"),
        (spec("!!int a"), "invalid"),
        (spec("\n\ta: 1"), "tab"),
        (spec("1\n----\n"), "invalid YAML"),
        (spec("\"\u{1b}\""), "invalid YAML"),
        (spec("1\n\0lost: 2"), "invalid YAML"),
        (format!("%YAML 1.1\n---\n{HEAD}"), "invalid YAML"),
        (format!("[{}]", json_object("1")), "kind: List"),
        ("apiVersion:\u{a0}v1\nkind: K".into(), "no-break space"),
        ("// note\n{\n\"kind\": \"K\"}".into(), "does not start a comment"),
        ("hello".into(), "not a Kubernetes object"),
        ("kind: K".into(), "no `apiVersion`"),
        ("{apiVersion: v1, kind: List, items: [{spec: 1}]}".into(), "no `kind`"),
        ("{apiVersion: v1, kind: List, items: [{items: []}]}".into(), "List inside a List"),
        (spec(&"[".repeat(100_000)), "recursion limit"),
        (json_object(&("[".repeat(5000) + &"]".repeat(5000))), "recursion limit"),
        (json_object(&("[".repeat(100) + &"]".repeat(100))), "nested more than"),
        (spec(&("\n  a0: &a0 x".to_owned() + &(1..40).map(nesting).collect::<String>())), "nested more than"),
        (
            spec(&("\n  a0: &a0 x".to_owned() + &(1..64).map(doubling).collect::<String>())),
            "aliases expanded",
        ),
        (spec(&format!("[&a {}{}]", "x".repeat(10_000), ", *a".repeat(1000))), "aliases expanded"),
        (
            format!("{}\n---\n", spec(&format!("[&a {}{}]", "x".repeat(10_000), ", *a".repeat(300))))
                .repeat(9),
            "aliases expanded",
        ),
        ("#".repeat(MAX_BYTES + 1), "larger than 8 MiB"),
    ] {
        let manifest = parse(&file);
        let errors = messages(&manifest, Severity::Error);
        if errors.len() != 1 || !errors[0].contains(cause) {
            wrong.push(format!("{cause}: {errors:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_kubectl_drops_in_silence_is_warned_of() {
    for (tail, warning) in [
        (&b"spec: 1\nspec: 2"[..], "set twice"),
        (b"spec: {a: 1, <<: {a: 2}}", "overwrite `a`"),
        (b"...\nkind: Lost", "does not read this document"),
        (b"spec: caf\xe9", "not UTF-8"),
    ] {
        let manifest = parse([HEAD.as_bytes(), tail].concat());
        assert!(messages(&manifest, Severity::Warning)[0].contains(warning), "{warning}");
        assert_eq!((manifest.findings.len(), manifest.objects.len()), (1, 1));
    }
}

#[test]
fn paths_lead_to_their_text() {
    let manifest =
        parse(format!("# é\n---\n{HEAD}base: &b {{é: one}}\nspec:\n  list:\n  - <<: *b\n  - k: 2\n"));
    let field = |name: &str| Segment::Field(name.into());
    let at = |index, last: &str, at_key| {
        let path = [field("spec"), field("list"), Segment::Index(index), field(last)];
        &manifest.source.text[manifest.objects[0].node.locate(&path, at_key)]
    };
    assert_eq!(
        [at(0, "é", false), at(0, "é", true), at(1, "absent", false), at(2, "k", false)],
        ["one", "é", "k", "list"]
    );
}

#[test]
fn a_syntax_error_is_placed_in_the_file_and_hides_no_other_document() {
    let manifest = parse(format!("{HEAD}spec: é\n---\n\u{feff}é: [1, 2}}\n---\n{HEAD}"));
    assert_eq!((manifest.objects.len(), manifest.findings.len()), (2, 1));
    let Finding { span, message, .. } = &manifest.findings[0];
    let line = manifest.source.text[..span.start].lines().count();
    assert!(line == 5 && !message.contains("line"), "{line}: {message}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_and_its_findings_drawn(text in r#"(---|\.\.\.|<<: |: |- |&a |\*a|!!int |\r?\n|[ \t\[\]{},"'|>?#%é0a_-]){0,30}"#) {
        let manifest = parse(&text);
        let placed = crate::finding::place(&manifest.source, manifest.findings.clone());
        prop_assert!(placed.iter().all(|found| found.excerpt().contains("test")));
    }
}
