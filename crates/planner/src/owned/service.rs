//! The headless Service that gives pods their DNS names.

use indexmap::IndexSet;
use jobset_api::{JobSet, keys, names};
use serde_json::{Value, json};

use super::{Conflict, Description, Found, Tracking, Upkeep, Wanted};
use crate::build::owner_references;
use crate::observed::ServicePort;
use crate::{Child, Kind, Request, Service};

pub(crate) const SERVICE: Description = Description {
    kind: Kind::Service,
    wanted,
    ensure: |service| Request::CreateService((service.build)()),
    read: |service| Request::GetService(service.name.clone()),
    upkeep: Some(Upkeep {
        digest: ports_digest,
        update: |set, uid| {
            Request::PatchService(json!({"metadata": {"uid": uid}, "spec": {"ports": ports(set)}}))
        },
    }),
    tracking: Tracking::Watched { recheck_seconds: 30 },
    failure_reason: "HeadlessServiceCreationFailed",
    conflict: Some(Conflict {
        reason: "HeadlessServiceConflict",
        note: |name| {
            format!(
                "Pods get no DNS names: the Service {name} belongs to something else, and is not headless or does not select them"
            )
        },
    }),
};

fn wanted(set: &JobSet) -> Vec<Wanted<'_>> {
    if set.spec.network.as_ref().is_none_or(|network| network.enable_dns_hostnames != Some(true)) {
        return Vec::new();
    }
    vec![Wanted { name: names::subdomain(set).into(), build: Box::new(|| build(set)) }]
}

fn build(set: &JobSet) -> Value {
    let publish = set.spec.network.as_ref().and_then(|network| network.publish_not_ready_addresses);
    let mut service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": names::subdomain(set),
            "namespace": set.metadata.namespace,
            "ownerReferences": owner_references(set),
        },
        "spec": {
            "clusterIP": "None",
            "selector": {keys::JOBSET_NAME: set.metadata.name},
            "publishNotReadyAddresses": publish.unwrap_or(true),
        },
    });
    let ports = ports(set);
    if !ports.is_empty() {
        service["spec"]["ports"] = json!(ports);
    }
    service
}

/// Each distinct port of the containers, in order of first appearance. A service mesh routes only these.
fn ports(set: &JobSet) -> Vec<ServicePort> {
    let all = set.spec.replicated_jobs.iter().flat_map(|job| &job.template.facts().container_ports);
    // A port that is out of range would cost the whole set its DNS names.
    let distinct: IndexSet<_> =
        all.filter(|(number, _)| (1..=i32::from(u16::MAX)).contains(number)).collect();
    distinct.into_iter().map(|(number, protocol)| ServicePort::for_container(*number, protocol)).collect()
}

pub(crate) fn ports_digest(set: &JobSet) -> Option<u64> {
    ServicePort::digest(&ports(set))
}

pub(crate) fn examine(service: &Child<Service>, set: &JobSet) -> Found {
    let uid = service.view.uid.clone();
    if service.belongs_to(set) {
        return Found::Ours { uid, version: service.view.version, digest: service.view.ports_digest };
    }
    Found::Other { uid, usable: service.view.headless && selects_pods(&service.view, set) }
}

/// Whether a Service selects the pods of at least one replicated Job.
fn selects_pods(service: &Service, set: &JobSet) -> bool {
    !service.selector.is_empty()
        && set.spec.replicated_jobs.iter().any(|replicated_job| {
            let template = replicated_job.template.to_value();
            service.selector.iter().all(|(key, wanted)| {
                let value = match key.as_str() {
                    keys::JOBSET_NAME => set.metadata.name.as_deref(),
                    keys::JOBSET_UID => set.metadata.uid.as_deref(),
                    keys::REPLICATED_JOB_NAME => Some(replicated_job.name.as_str()),
                    keys::GROUP_NAME => Some(replicated_job.group_name.as_str()),
                    _ => template["spec"]["template"]["metadata"]["labels"][key].as_str(),
                };
                value == Some(wanted)
            })
        })
}
