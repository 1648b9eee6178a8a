//! The JobSet webhooks, their server and its certificates, behind the real API server.

mod certificates;
mod create;
pub(crate) mod fixture;
mod memory;
mod schema;
mod server;
mod update;
