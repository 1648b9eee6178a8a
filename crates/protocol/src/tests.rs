use fastrand::Rng;
use serde_json::Value;

use crate::*;

/// Agents of version 1 stay in pods for as long as those run, so these lines must never change.
const FROM_AGENT: &str = r#"{"hello":{"version":1,"token":"a.b.c"}}
{"report":{"container":"main","busy":false}}
"heartbeat"
{"report":{"container":"main","attempt":3,"process":{"attempt":2,"progress":"stalled","toldToStop":"2030-01-01T00:00:00.001Z","exit":{"code":42,"time":"2030-01-01T00:00:00.25Z","outOfMemory":false,"output":"a\nb"}},"busy":true,"terminating":"2030-01-01T00:00:01Z"}}
"#;

const FROM_CONTROLLER: &str = r#"{"order":{"attempt":0,"step":"run","dump":false,"settings":{"stopGraceSeconds":5,"heartbeatMillis":30000}}}
{"order":{"attempt":1,"step":"hold","dump":true,"settings":{"stopGraceSeconds":0,"heartbeatMillis":2500,"progress":{"outputPattern":"step","file":null,"everySeconds":9,"firstWithinSeconds":60,"dumpSignal":"SIGUSR1"}}}}
{"refused":"podDeleted"}
"#;

/// The messages up to the first error, and whether there was one, with the bytes arriving in random pieces.
fn decode<T: serde::de::DeserializeOwned>(mut bytes: &[u8], rng: &mut Rng) -> (Vec<T>, bool) {
    let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
    while !bytes.is_empty() {
        let piece;
        (piece, bytes) = bytes.split_at(rng.usize(1..=bytes.len().min(700)));
        decoder.push(piece);
        loop {
            match decoder.take() {
                Ok(Some(message)) => messages.push(message),
                Ok(None) => break,
                Err(_) => return (messages, true),
            }
        }
    }
    (messages, false)
}

fn rewritten<T: serde::Serialize + serde::de::DeserializeOwned>(text: &str) -> String {
    let (messages, _) = decode::<T>(text.as_bytes(), &mut Rng::with_seed(0));
    String::from_utf8(messages.iter().flat_map(encode).collect()).unwrap()
}

#[test]
fn version_1_reads_and_writes_as_it_always_has() {
    assert_eq!(rewritten::<ToController>(FROM_AGENT), FROM_AGENT);
    assert_eq!(rewritten::<ToAgent>(FROM_CONTROLLER), FROM_CONTROLLER);
}

#[test]
fn fields_from_the_future_are_ignored() {
    let line = "{\"report\":{\"gpus\":[1],\"busy\":true}}\n";
    assert_eq!(rewritten::<ToController>(line), "{\"report\":{\"container\":\"\",\"busy\":true}}\n");
}

#[test]
fn the_worst_output_fits_and_a_longer_line_is_refused_before_it_ends() {
    let exit = Exit { output: "\u{1}".repeat(MAX_OUTPUT_BYTES), ..Exit::default() };
    let process = Process { exit: Some(exit), ..Process::default() };
    let report = ToController::Report(Report { process: Some(process), ..Report::default() });
    let rng = &mut Rng::with_seed(0);
    assert_eq!(decode(&encode(&report), rng), (vec![report], false));
    assert_eq!(decode::<Value>(&[b' '; MAX_MESSAGE_BYTES], rng), (vec![], false));
    assert_eq!(decode::<Value>(&[b' '; MAX_MESSAGE_BYTES + 1], rng), (vec![], true));
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    const PIECES: [&str; 10] =
        ["\n", "\"", "null", "-1", "1e999", "18446744073709551616", "\\ud800", "9999-12-31", "{", "\0"];
    let at = rng.usize(..bytes.len());
    let end = (at + rng.usize(..20)).min(bytes.len() - 1);
    match rng.u8(..5) {
        0 => bytes[at] = rng.u8(..),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..end, PIECES[rng.usize(..PIECES.len())].bytes())),
        3 => drop(bytes.splice(at..at, b"[".repeat(rng.usize(..300)))),
        _ => bytes[at] = b'0' + rng.u8(..10),
    }
}

fn fuzz<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug>(corpus: &str) {
    let mut refused = 0;
    for seed in 0..5000 {
        let (rng, mut bytes) = (&mut Rng::with_seed(seed), corpus.as_bytes().to_vec());
        for _ in 0..rng.u8(1..4) {
            mutate(&mut bytes, rng);
        }
        let (messages, failed) = decode::<T>(&bytes, rng);
        refused += u32::from(failed);
        let again = decode::<T>(&bytes, rng);
        assert_eq!((&again.0, again.1), (&messages, failed), "seed {seed}: the pieces must not matter");
        let written: Vec<u8> = messages.iter().flat_map(encode).collect();
        assert_eq!(decode(&written, rng), (messages, false), "seed {seed}");
    }
    assert!((1000..4900).contains(&refused), "{refused} inputs were refused, so few paths are tried");
}

#[test]
fn damaged_streams_decode_the_same_in_any_pieces_and_never_panic() {
    fuzz::<ToController>(FROM_AGENT);
    fuzz::<ToAgent>(FROM_CONTROLLER);
}
