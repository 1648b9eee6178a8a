//! Whether this replica may act.

use std::sync::Arc;

use tokio::{sync::watch, time::Instant};

/// A handle on this replica's term. The term is judged by our own clock on every call, so a process that
/// wakes from a freeze knows that it has lost before any other task has run.
#[derive(Clone, Default)]
pub(crate) struct Leadership(Arc<watch::Sender<Term>>);

#[derive(Clone, Copy, Default)]
enum Term {
    #[default]
    None,
    Until(Instant),
    /// Leader election is off.
    Unlimited,
}

impl Term {
    fn is_current(&self) -> bool {
        match *self {
            Self::None => false,
            Self::Until(deadline) => Instant::now() < deadline,
            Self::Unlimited => true,
        }
    }
}

impl Leadership {
    pub(crate) fn is_held(&self) -> bool {
        self.0.borrow().is_current()
    }

    /// Returns once this replica leads. It then does until the process ends.
    pub(crate) async fn acquired(&self) {
        // This cannot fail, since `self` keeps the sender alive.
        let _ = self.0.subscribe().wait_for(Term::is_current).await;
    }

    pub(crate) fn assume(&self) {
        self.0.send_replace(Term::Unlimited);
    }

    pub(crate) fn extend(&self, deadline: Instant) {
        self.0.send_replace(Term::Until(deadline));
    }

    pub(crate) fn resign(&self) {
        self.0.send_replace(Term::None);
    }
}
