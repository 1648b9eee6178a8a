//! Choosing among failures that are seen together.

use std::collections::HashSet;

use jobset_api::Scope;

use crate::{Failure, Match};

/// The positions of the failures to act on, in the order to act.
///
/// Failures are taken by rule position, then time, then global index, with unmatched ones last. An
/// action on a replicated Job ends the judging of its Jobs, and one on the set ends it altogether. The
/// narrower verdicts that these overtake are left out, so that they cost nothing.
pub fn select(judged: &[(Failure<'_>, Match)]) -> Vec<usize> {
    let mut order: Vec<_> = judged.iter().enumerate().collect();
    order.sort_by_key(|(_, (failure, found))| {
        (found.rule.unwrap_or(usize::MAX), failure.time, failure.global_index)
    });

    let mut restarted = HashSet::new();
    let mut chosen = Vec::new();
    for (position, (failure, found)) in order {
        if restarted.contains(failure.entry) {
            continue;
        }
        let scope = found.action.scope();
        match scope {
            Scope::Set => return vec![position],
            Scope::Entry => drop(restarted.insert(failure.entry)),
            Scope::Index => {}
        }
        chosen.push((position, failure.entry, scope));
    }
    chosen.retain(|(_, name, scope)| *scope == Scope::Entry || !restarted.contains(name));
    chosen.into_iter().map(|(position, ..)| position).collect()
}
