//! What the controller puts into a pod, and the agent finds there.

/// The variable that holds the controller's `HOST:PORT`.
pub const ADDRESS: &str = "JOBSET_SUPERVISOR_ADDRESS";
/// The variable that holds the controller's certificate, as DER in base64.
pub const CERTIFICATE: &str = "JOBSET_SUPERVISOR_CERTIFICATE";
/// The variable that names the folder of the two volumes.
pub const DIR: &str = "JOBSET_SUPERVISOR_DIR";
/// The variable that holds the name of the supervised container.
pub const CONTAINER: &str = "JOBSET_SUPERVISOR_CONTAINER";
/// The variable in which the process finds its attempt.
pub const ATTEMPT: &str = "JOBSET_ATTEMPT";

/// In that folder, the writable volume that holds the agent.
pub const AGENT_DIR: &str = "agent";
/// In that folder, the volume that holds the token.
pub const IDENTITY_DIR: &str = "identity";
/// The token's file.
pub const TOKEN_FILE: &str = "token";
