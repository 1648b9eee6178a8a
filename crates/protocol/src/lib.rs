//! What the supervisor's agents and the controller say to each other: lines of JSON, over TLS.
//!
//! An agent opens with [`ToController::Hello`]. After that each side sends its whole state whenever that
//! changes, and again on a new connection: the agent a [`Report`], and the controller an [`Order`]. So a
//! message that is lost or comes twice does no harm.
//!
//! Running agents outlive an upgrade of the controller, which must therefore speak every earlier
//! [`VERSION`]. A field that the other side may ignore needs no new version. The wire format is the
//! contract; these types serve the project's own crates.

mod framing;
mod messages;
pub mod pod;
#[cfg(test)]
mod tests;

pub use framing::{DecodeError, Decoder, MAX_MESSAGE_BYTES, encode};
pub use messages::{
    Exit, Order, Process, Progress, ProgressRule, Refusal, Report, Settings, Step, ToAgent, ToController,
};

/// The version that this agent speaks, and the latest that this controller does.
pub const VERSION: u32 = 1;

/// How much of the end of a process's output an [`Exit`] carries.
pub const MAX_OUTPUT_BYTES: usize = 4096;

/// An agent is heard at least this often.
pub const LONGEST_HEARTBEAT: std::time::Duration = std::time::Duration::from_secs(30);

/// The audience of the tokens by which agents prove which pod they are.
pub const AUDIENCE: &str = "jobset-rs/supervisor";

/// The name in the controller's certificate. Agents trust that one certificate, at any address.
pub const SERVER_NAME: &str = "jobset-supervisor";
