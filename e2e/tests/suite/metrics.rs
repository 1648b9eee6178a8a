//! The metrics endpoint: who may read it, and what it says.

use jobset_e2e::{ADMIN_USER, Fate, free_port};

use crate::binary::{bed, flags, set};

/// The status code and the body, or nothing while the port is closed.
pub(crate) async fn scrape(port: u16, token: Option<&str>) -> Option<(u16, String)> {
    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse().unwrap());
    config.accept_invalid_certs = true;
    config.auth_info.token = token.map(Into::into);
    let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
    match kube::Client::try_from(config).unwrap().request_text(request).await {
        Ok(text) => Some((200, text)),
        Err(kube::Error::Api(status)) => Some((status.code, status.message)),
        Err(_) => None,
    }
}

#[tokio::test]
async fn only_a_token_that_may_get_the_path_reads_them() {
    let port = free_port();
    let bed = bed(flags(&[&format!("--metrics-bind-address=127.0.0.1:{port}")])).await;
    bed.kubectl.run(&["create", "serviceaccount", "scraper"]).await;
    let token = bed.kubectl.run(&["create", "token", "scraper"]).await;
    let code = async |token| scrape(port, token).await.map(|(code, _)| code);
    assert_eq!(bed.until("the endpoint", async || code(None).await).await, 401);
    assert_eq!(code(Some("expired")).await, Some(401));
    assert_eq!(code(Some(token.trim())).await, Some(403));

    let name = &bed.api.namespace;
    bed.kubectl.run(&["create", "clusterrole", name, "--verb=get", "--non-resource-url=/metrics"]).await;
    let (role, account) = (format!("--clusterrole={name}"), format!("--serviceaccount={name}:scraper"));
    bed.kubectl.run(&["create", "clusterrolebinding", name, &role, &account]).await;
    bed.until("the grant", async || code(Some(token.trim())).await.filter(|&code| code == 200)).await;
}

#[tokio::test]
async fn they_count_what_happened() {
    let port = free_port();
    let bed = bed(flags(&[&format!("--metrics-bind-address=127.0.0.1:{port}")])).await;
    bed.create(&set("good", 1)).await;
    bed.until_phase("good", "Running").await;
    bed.end("good-w-0", (0, 0), Fate::exit(1)).await;
    bed.until_set("good", "restarted", |set| set["status"]["restarts"] == 1).await;
    bed.running("good-w-0", (1, 0)).await;
    bed.until_phase("good", "Running").await;
    bed.end("good-w-0", (1, 0), Fate::succeed()).await;
    bed.create(&set("bad", 1).replace("maxRestarts: 1", "maxRestarts: 0")).await;
    bed.end("bad-w-0", (0, 0), Fate::exit(1)).await;

    let namespace = &bed.api.namespace;
    let expected = [
        &format!(r#"jobset_completed_total{{jobset_name="good",namespace="{namespace}"}} 1"#),
        &format!(r#"jobset_failed_total{{jobset_name="bad",namespace="{namespace}"}} 1"#),
        r#"jobset_restarts_total{action="RestartJobSet"} 1"#,
        r#"jobset_restarts_total{action="RestartJob"} 0"#,
        r#"jobset_sets{phase="Completed"} 1"#,
        r#"jobset_sets{phase="Failed"} 1"#,
        r#"jobset_sets{phase="Running"} 0"#,
        "jobset_recovery_seconds_count 1",
        "jobset_failed_indexes_total 0",
        "jobset_leader 1",
    ];
    let token = bed.plane.token(ADMIN_USER);
    let text = bed
        .until(&format!("the lines {expected:#?}"), async || {
            let (_, text) = scrape(port, Some(&token)).await?;
            expected.iter().all(|line| text.lines().any(|found| found == *line)).then_some(text)
        })
        .await;

    let others = [
        r#"controller_runtime_reconcile_time_seconds_count{controller="jobset"}"#,
        r#"jobset_api_requests_total{verb="create",code="201"}"#,
        "jobset_queue_depth{",
        "jobset_queue_arrivals_total{",
        "jobset_event_handling_seconds_count{",
    ];
    for name in others {
        assert!(text.lines().any(|line| line.starts_with(name)), "no {name} in\n{text}");
    }
}
