//! Watches the cluster and, on the leader, carries out the planner's plans.

use crate::context::Context;

/// Runs on every replica until `context.shutdown` fires.
pub(crate) async fn run(context: Context) -> anyhow::Result<()> {
    context.shutdown.cancelled().await;
    Ok(())
}
