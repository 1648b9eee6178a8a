//! The chart, the image and real containers, on the cluster of `KUBECONFIG`. Run by `hack/test-nodes`.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod drill;
#[path = "../common/endings.rs"]
mod endings;
mod in_place;
mod install;
mod kubelet;
mod site;
mod supervisor;
mod workloads;
