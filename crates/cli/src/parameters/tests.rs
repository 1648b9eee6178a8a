use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn rows(name: &str, bytes: impl AsRef<[u8]>) -> Result<Value, String> {
    let rows = read(&Source::decode(name.into(), bytes.as_ref()));
    rows.map(|rows| json!(rows)).map_err(|error| format!("{error:#}"))
}

#[test]
fn every_way_of_saving_a_table_gives_the_values_as_typed() {
    let expected = json!([{"A": "007", "B": " é, \"x\""}, {"A": "1e-3", "B": ""}]);
    let csv = "A,B\n007,\" é, \"\"x\"\"\"\n1e-3,\n";
    let json = "{\"A\": \"007\", \"B\": \" \\u00e9, \\\"x\\\"\"}\n\n{\"B\": \"\", \"A\": 1e-3}";
    let yaml = "- {A: 007, B: ' é, \"x\"'}\n- A: 1e-3 # small\n  B:\n";
    for (name, text) in [
        ("p.csv", csv.to_owned()),
        ("p.CSV", format!("\u{feff}{}", csv.replace('\n', "\r\n"))),
        ("p.csv", csv.replace('\n', "\r")),
        ("p.csv", "sep=;\nA;B;\n007;\" é, \"\"x\"\"\";\n;;\n1e-3;;\n;;\n".into()),
        ("p.csv", "\n\"A\" , B \n007, \" é, \"\"x\"\"\" \n  \n 1e-3 , ".into()),
        ("p.txt", "A\tB\n007\t é, \"x\"\n1e-3\t\n".replace(" é, \"x\"", "\" é, \"\"x\"\"\"")),
        ("p.jsonl", json.into()),
        ("p.json", format!("[{}]", json.replace("\n\n", ","))),
        ("p.yaml", yaml.into()),
        ("<stdin>", csv.into()),
        ("<stdin>", json.into()),
        ("<stdin>", yaml.into()),
    ] {
        assert_eq!(rows(name, &text), Ok(expected.clone()), "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(rows("p.csv", utf16), Ok(expected));
    assert_eq!(
        rows("p.yaml", "- &first {y: yes, N: null, C: 1.10}\n- {<<: *first, C: 0x1F}"),
        Ok(json!([{"y": "yes", "N": "null", "C": "1.10"}, {"y": "yes", "N": "null", "C": "0x1F"}]))
    );
}

#[test]
fn an_error_has_its_line_and_its_cause() {
    for (name, bytes, expected) in [
        ("p.csv", &b"A,B\n1,2\n\n3\n"[..], "line 4: the row has 1 value, and the header has 2 columns"),
        ("p.csv", b"A,B\r\n\"1\r\n1\",2\r\n3,4,5\r\n", "line 4: the row has 3 values"),
        ("p.csv", b"sep=;\rA;B\r1;2;3", "line 3: the row has 3 values"),
        ("p.csv", b"\nA,B,A\n1,2,3", "line 2: the name A is repeated"),
        ("p.csv", b"learning rate\n1", "line 1: \"learning rate\" cannot be the name of a variable"),
        ("p.csv", b"0.1,7\n0.2,8", "line 1: \"0.1\" cannot be"),
        (
            "p.csv",
            b"Runs\nA,B\n1,2",
            "line 2: the row has 2 values, and the header has 1 column; the first row",
        ),
        ("p.csv", b",A\n0,1", "line 2: column 1 has the value \"0\" and no name"),
        ("p.csv", b"A,B\n1,\"2\n3,4\n", "line 2: a quote is never closed"),
        ("p.csv", b"A,B\n1,\"2\n3,\"4\"\n", "line 2: \"4\\\"\" follows a closing quote"),
        ("p.csv", b"A\na\0", "line 2: the value of A has a NUL"),
        ("p.csv", b"A\ncaf\xe9", "line 2: the text is not UTF-8"),
        ("p.csv", b"A,B\n", "the file has no rows"),
        ("p.yaml", b"", "the file has no rows"),
        ("p.xlsx", b"PK", "this is a workbook"),
        ("p.jsonl", b"{\"A\": 1}\n{\"A\": 1, \"A\": 2}", "line 2: the name A is repeated"),
        ("p.jsonl", b"{\"A\": 1}\n\n{\"A\": [1]}", "line 3: the value of \"A\" is a list"),
        ("p.jsonl", b"{\"A\": 1}\n7\n", "line 2: each line must be one JSON object"),
        ("p.yaml", b"- A: 1\n- A: 1\n  A: 2", "line 3: the name A is repeated"),
        ("p.yaml", b"- A: 1\n- a=b: 1", "line 2: \"a=b\" cannot be"),
        ("p.yaml", b"- A: 1\n- A: [1]", "line 2: "),
        ("p.yaml", b"A: [1, 2]", "line 1: "),
    ] {
        let error = rows(name, bytes).unwrap_err();
        assert!(error.starts_with(&format!("{name}: {expected}")), "{expected}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_a_csv_writer_quotes_comes_back_whole(values in prop::collection::vec("[ ,;\t\"\r\néa]{0,6}", 1..5)) {
        let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
        writer.write_record(["A", "B"]).unwrap();
        for value in &values {
            writer.write_record([value, "x"]).unwrap();
        }
        let expected = values.iter().map(|value| json!({"A": value, "B": "x"})).collect();
        prop_assert_eq!(rows("p.csv", writer.into_inner().unwrap()), Ok(expected));
    }
}
