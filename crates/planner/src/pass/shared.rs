//! The Service and the claims, which come before any Job.

use jobset_api::names;

use super::{Pass, after};
use crate::tracker::known::Holder;
use crate::{Event, Request, build};

/// The watch shows only headless Services, so one that holds our name is read again this often.
const SERVICE_RECHECK_SECONDS: i64 = 30;

/// Claims are not watched. They are read again when they may be needed, but not more often than this.
const CLAIM_RECHECK_SECONDS: i64 = 10;

impl Pass<'_> {
    /// Returns whether Jobs may be created. They wait for one try at each object, and no longer.
    pub(super) fn ensure_shared(&mut self, creating: bool) -> bool {
        let mut clear = true;
        if self.set.spec.network.as_ref().is_some_and(|network| network.enable_dns_hostnames == Some(true)) {
            let name = names::subdomain(self.set);
            match self
                .known
                .service
                .as_ref()
                .filter(|service| service.name == name)
                .map(|service| service.holder)
            {
                None => clear &= !self.out.ask(Request::CreateService(build::service(self.set))),
                Some(Holder::Ours(_)) => {}
                Some(Holder::Foreign { gives_dns, checked_at }) => {
                    if self.has_passed(checked_at, SERVICE_RECHECK_SECONDS) {
                        self.out.ask(Request::GetService(name.into()));
                    }
                    if !gives_dns {
                        let note = format!(
                            "Pods get no DNS names: the Service {name} belongs to something else, and is not headless or does not select them"
                        );
                        self.warnings.push(Event::warning("HeadlessServiceConflict", &note));
                    }
                }
            }
        }

        let needed = !self.set.spec.volume_claim_policies.is_empty()
            && (creating || self.stuck_pods().next().is_some());
        for (name, build) in build::claims(self.set) {
            let checked = self.known.claims.get(&name);
            if checked.is_none_or(|checked| needed && after(*checked, CLAIM_RECHECK_SECONDS) <= self.now) {
                clear &= !self.out.ask(Request::GetClaim(name, build()));
            }
        }
        clear
    }
}
