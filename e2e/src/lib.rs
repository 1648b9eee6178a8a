//! A local control plane, simulated nodes and the end-to-end tests.
//!
//! Everything here treats the product as a black box: objects are [`serde_json::Value`]s, manifests are
//! YAML, and the controller is the built binary. A test starts from [`Bed`].
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod api;
mod bed;
mod controller;
mod kubectl;
mod mirror;
mod nodes;
mod object;
mod paths;
mod plane;
mod process;
mod proxy;
mod report;
pub mod supervisor;
mod wait;

pub use api::{Api, EVENTS, JOBS, JOBSETS, Kind, NAMESPACES, NODES, PODS, PVCS, QUOTAS, SERVICES, yaml};
pub use bed::{Bed, Setup};
pub use controller::{Controller, ControllerOptions};
pub use kubectl::{Kubectl, Output};
pub use mirror::{Change, Mirror};
pub use nix::sys::signal::Signal;
pub use nodes::{Eviction, Exit, Fate, Node, Nodes, Sigterm};
pub use object::Object;
pub use paths::{binary, repo_path, tool};
pub use plane::{ADMIN_USER, CONTROLLER_USER, ControlPlane, Manager, PlaneOptions};
pub use process::{Process, ScratchDir, free_port};
pub use proxy::{Call, Exchange, Fault, Flow, Held, Mishap, Proxy, tls_acceptor};
pub use wait::{PATIENCE, eventually, next_second};
