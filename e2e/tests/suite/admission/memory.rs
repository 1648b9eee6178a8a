//! The memory that large reviews take.

use serde_json::{Value, json};

use super::fixture::{Hooked, LOOPBACK, MUTATE_PATH, VALIDATE_PATH, job, plain};

/// The response to a review that is sent straight to the webhook, since the API server is slow with these.
async fn review(bed: &Hooked, path: &str, operation: &str, tolerations: usize) -> Value {
    // As text, because the test would otherwise need the memory that it denies the controller.
    let set = |suspend| {
        let mut set = plain(&format!("suspend: {suspend}"));
        job(&mut set)["template"]["spec"]["tolerations"] = "LIST".into();
        set.to_string().replace(r#""LIST""#, &format!("[{}]", vec![r#"{"key":"a"}"#; tolerations].join(",")))
    };
    let (new, old) = (set(true), if operation == "UPDATE" { set(false) } else { "null".into() });
    let body =
        format!(r#"{{"request":{{"uid":"u","operation":"{operation}","object":{new},"oldObject":{old}}}}}"#);
    let mut config = kube::Config::new(format!("https://{LOOPBACK}:{}", bed.port).parse().unwrap());
    config.accept_invalid_certs = true;
    let request = http::Request::post(path).body(body.into_bytes()).unwrap();
    kube::Client::try_from(config).unwrap().request::<Value>(request).await.unwrap()["response"].take()
}

#[tokio::test]
async fn large_reviews_at_once_stay_under_256_mebibytes() {
    const ONE_MIB: usize = 86_000;
    const THREE_MIB: usize = 253_000;
    let bed = Hooked::new().await;
    // Only a set that an earlier release stored can have so many, and it must still be possible to suspend it.
    let (mutated, validated, new, new_too, beyond_any_stored) = tokio::join!(
        review(&bed, MUTATE_PATH, "UPDATE", ONE_MIB),
        review(&bed, VALIDATE_PATH, "UPDATE", ONE_MIB),
        review(&bed, MUTATE_PATH, "CREATE", THREE_MIB),
        review(&bed, VALIDATE_PATH, "CREATE", THREE_MIB),
        review(&bed, MUTATE_PATH, "UPDATE", 3 * ONE_MIB / 2),
    );
    for answer in [mutated, validated] {
        assert_eq!(answer["allowed"], true, "{answer}");
    }
    for (answer, reason) in [
        (new, r#""js" is invalid: [spec: is "#),
        (new_too, r#""js" is invalid: [spec: is "#),
        (beyond_any_stored, "at most 96 MiB"),
    ] {
        assert_eq!((&answer["uid"], &answer["allowed"]), (&json!("u"), &json!(false)));
        assert!(answer["status"]["message"].as_str().unwrap().contains(reason), "{answer}");
    }

    let status = std::fs::read_to_string(format!("/proc/{}/status", bed.controller.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let mebibytes = peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() / 1024;
    println!("the peak was {mebibytes} MiB");
    assert!(mebibytes < 256, "{mebibytes} MiB");
}
