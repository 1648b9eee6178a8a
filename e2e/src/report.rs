//! What a failing test prints about its namespace.

use serde_json::Value;

use crate::api::{Api, EVENTS, JOBS, JOBSETS, Kind, PODS};
use crate::object::Object;

const MOST_LINES: usize = 40;

/// The JobSets, Jobs, pods and Events of a namespace, a line each.
pub(crate) async fn report(api: &Api) -> String {
    [
        section(api, JOBSETS, |set| format!("{} {:#}", title(set), set["status"])).await,
        section(api, JOBS, |job| {
            let (attempt, suspend) = (job.attempt(), &job["spec"]["suspend"]);
            format!("{} attempt={attempt:?} suspend={suspend} {}", title(job), job["status"])
        })
        .await,
        section(api, PODS, |pod| {
            let state = &pod["status"]["containerStatuses"][0]["state"];
            format!("{} attempt={:?} node={} {} {state}", title(pod), pod.attempt(), pod.node(), pod.phase())
        })
        .await,
        section(api, EVENTS, |event| {
            let parts = ["/regarding/name", "/type", "/reason", "/note"].map(|pointer| event.text(pointer));
            parts.join(" ")
        })
        .await,
    ]
    .join("\n")
}

fn title(object: &Value) -> String {
    if object.is_deleting() {
        format!("{} (deleting, held by {})", object.name(), object["metadata"]["finalizers"])
    } else {
        object.name().to_owned()
    }
}

async fn section(api: &Api, kind: Kind, line: impl Fn(&Value) -> String) -> String {
    match api.try_list(kind).await {
        Ok(mut objects) => {
            // The Job controller's routine Events would crowd out the rest.
            objects.retain(|object| object["regarding"]["kind"] != "Job" || object["type"] != "Normal");
            let lines: Vec<_> = objects.iter().take(MOST_LINES).map(line).collect();
            format!("--- {} {}\n{}", objects.len(), kind.plural, lines.join("\n"))
        }
        Err(error) => format!("--- cannot list {}: {error}", kind.plural),
    }
}
