//! The steps of a scenario.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jobset_api::keys;
use jobset_engine::Watch;
use jobset_memory_api::{Object, Propagation, Status};
use serde_json::{Value, json};

use crate::{
    kubernetes::{jobs, kubelet, nodes, set_condition},
    manifest::{self, yaml},
    play::{Case, NAMESPACE, Refusal, SET, short},
};

/// Splits a step into its words and the YAML that may follow them.
pub(crate) fn split(step: &str) -> Result<(Vec<&str>, Value)> {
    match step.find(['{', '[']) {
        Some(start) => Ok((step[..start].split_whitespace().collect(), yaml(&step[start..])?)),
        None => Ok((step.split_whitespace().collect(), json!({}))),
    }
}

/// The newest object that has this name, with or without the set's before it and a pod's letter after it.
pub(crate) fn find(case: &Case, kind: &str, name: &str) -> Result<Arc<Object>> {
    let of_kind = case.cluster.server.all().filter(|object| object.kind.eq_ignore_ascii_case(kind));
    let named = of_kind.filter(|object| {
        let short = short(&object.name);
        short == name || (kind == "pod" && short.rsplit_once('-').is_some_and(|(stem, _)| stem == name))
    });
    named.last().cloned().with_context(|| format!("there is no {kind} {name}"))
}

/// `names` are joined by commas, or are `all`.
fn pods(case: &Case, names: &str) -> Result<Vec<Arc<Object>>> {
    if names == "all" {
        return Ok(case.cluster.server.list("Pod").filter(|pod| kubelet::is_live(pod)).cloned().collect());
    }
    names.split(',').map(|name| find(case, "pod", name)).collect()
}

pub(crate) fn run(case: &mut Case, step: &str) -> Result<()> {
    case.begin_step();
    let (words, value) = split(step)?;
    match words[..] {
        ["wait", seconds] => case.wait(seconds.trim_end_matches('s').parse()?),
        ["set", ref sizes @ ..] => {
            case.cluster.server.put(manifest::job_set(sizes, value)?)?;
            Ok(())
        }
        ["create" | "patch" | "delete" | "copy" | "replicas", ..] => user(case, &words, value),
        ["controller" | "job-controller" | "collector" | "kubelets" | "watch" | "refuse" | "accept", ..] => {
            machinery(case, &words, &value)
        }
        ["node", name, ref change @ ..] => node(case, name, change),
        ["job", name, "fails", reason] => {
            let job = find(case, "job", name)?;
            jobs::fail(&mut case.cluster.server, &job, reason, value["message"].as_str().unwrap_or_default());
            Ok(())
        }
        ["attempt", names, attempt] => {
            // The agents report one by one, and the controller sees each.
            for pod in pods(case, names)? {
                let patch = json!({"metadata": {"annotations": {keys::IN_PLACE_RESTART_ATTEMPT: attempt}}});
                case.cluster.server.patch(&pod, patch)?;
                case.settle()?;
            }
            Ok(())
        }
        [verb, names, ref rest @ ..] => {
            pods(case, names)?.iter().try_for_each(|one| pod(case, one, verb, rest, &value))
        }
        _ => bail!("unknown step"),
    }
}

fn user(case: &mut Case, words: &[&str], mut value: Value) -> Result<()> {
    match *words {
        ["create"] => {
            if value["kind"] != "Node" && value["kind"] != "PriorityClass" {
                value["metadata"]["namespace"] = NAMESPACE.into();
            }
            case.cluster.server.put(value)?;
        }
        ["patch", "set"] => {
            let old = find(case, "jobset", SET)?;
            let new = case.cluster.server.patch(&old, value)?;
            manifest::check_update(&old.to_value(), &new.to_value())?;
        }
        ["replicas", name, count] => {
            let mut list = find(case, "jobset", SET)?.spec["replicatedJobs"].clone();
            let named = list.as_array_mut().into_iter().flatten().find(|item| item["name"] == name);
            named.with_context(|| format!("there is no replicated Job {name}"))?["replicas"] = yaml(count)?;
            user(case, &["patch", "set"], json!({"spec": {"replicatedJobs": list}}))?;
        }
        ["patch", kind, name] => {
            let object = find(case, kind, name)?;
            case.cluster.server.patch(&object, value)?;
        }
        ["delete", "set"] => user(case, &["delete", "jobset", SET], value)?,
        ["delete", kind, name, ref how @ ..] => {
            let (propagation, grace) = match how {
                [] => (Propagation::Background, None),
                ["orphan"] => (Propagation::Orphan, None),
                ["force"] => (Propagation::Background, Some(0)),
                _ => bail!("a deletion can be: orphan, force"),
            };
            let object = find(case, kind, name)?;
            case.cluster.server.delete(&object, propagation, grace);
        }
        ["copy", "job", name, new_name] => {
            let job = find(case, "job", name)?;
            jobs::copy(&mut case.cluster.server, &job, new_name)?;
        }
        _ => bail!("unknown step"),
    }
    Ok(())
}

fn machinery(case: &mut Case, words: &[&str], value: &Value) -> Result<()> {
    match *words {
        ["controller", "stops"] => case.controller_runs = false,
        ["controller", "starts" | "restarts"] => {
            case.controller_runs = true;
            case.cluster.restart_controller();
        }
        ["job-controller", "stops"] => case.kubernetes.job_controller_runs = false,
        ["job-controller", "starts"] => case.kubernetes.job_controller_runs = true,
        ["collector", "stops"] => case.kubernetes.collector_runs = false,
        ["kubelets", "hold"] => case.kubernetes.kubelets.hold_new_pods = true,
        ["kubelets", "start"] => case.kubernetes.kubelets.hold_new_pods = false,
        ["watch", plural, change @ ("stalls" | "resumes")] => {
            let watch = Watch::ALL.iter().find(|watch| watch.spec().plural == plural);
            let watch = *watch.with_context(|| format!("{plural} are not watched"))?;
            case.cluster.stalled.retain(|stalled| *stalled != watch);
            case.cluster.stalled.extend((change == "stalls").then_some(watch));
        }
        ["refuse", ref request @ ..] => {
            let refusal =
                Refusal { words: request.join(" "), status: status(value)?, once: value["once"] == true };
            case.refusals.borrow_mut().push(refusal);
        }
        ["accept"] => {
            case.refusals.borrow_mut().clear();
            // Long enough for the retry, so that it is part of this step.
            case.wait(10)?;
        }
        _ => bail!("unknown step"),
    }
    Ok(())
}

fn status(refusal: &Value) -> Result<Status> {
    let message = refusal["message"].as_str().unwrap_or("refused");
    Ok(match (refusal["code"].as_u64(), refusal["field"].as_str()) {
        (Some(422), Some(field)) => Status::invalid("Job", "js", field, message),
        (Some(403), None) => Status::new(403, "Forbidden", message),
        (Some(404), None) => Status::new(404, "NotFound", message),
        (Some(409), None) => Status::new(409, "Conflict", message),
        (Some(500), None) => Status::new(500, "InternalError", message),
        _ => bail!("a refusal has the code 403, 404, 409 or 500, or 422 and a field"),
    })
}

fn node(case: &mut Case, name: &str, change: &[&str]) -> Result<()> {
    for name in name.split(',') {
        let node = find(case, "node", name)?;
        let server = &mut case.cluster.server;
        match *change {
            ["dies"] => {
                case.kubernetes.kubelets.dead.insert(node.name.clone());
            }
            ["lost"] => {
                case.kubernetes.kubelets.dead.insert(node.name.clone());
                nodes::mark_lost(server, &node);
            }
            ["ready"] => {
                case.kubernetes.kubelets.dead.remove(&node.name);
                nodes::mark_ready(server, &node);
            }
            ["condition", kind, status] => set_condition(server, &node, kind, status, kind, ""),
            ["taint", key] => {
                server.patch(&node, json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))?;
            }
            ["untaint"] => {
                server.patch(&node, json!({"spec": {"taints": null}}))?;
            }
            _ => bail!("unknown step"),
        }
    }
    Ok(())
}

fn pod(case: &mut Case, pod: &Object, verb: &str, words: &[&str], details: &Value) -> Result<()> {
    let server = &mut case.cluster.server;
    match (verb, words) {
        ("exit", [code]) => kubelet::exit(server, pod, code.parse()?, details),
        ("crash", [code]) => kubelet::restart_container(server, pod, code.parse()?, details),
        ("twin", []) => case.kubernetes.create_twin(server, pod),
        ("linger", []) => {
            case.kubernetes.kubelets.lingering.insert(pod.uid.clone());
        }
        ("run", []) => kubelet::start(server, pod),
        ("mark", [reason]) => set_condition(server, pod, "DisruptionTarget", "True", reason, ""),
        ("evict", [reason]) => {
            set_condition(server, pod, "DisruptionTarget", "True", reason, "");
            server.delete(pod, Propagation::Background, None);
        }
        _ => bail!("unknown step"),
    }
    Ok(())
}
