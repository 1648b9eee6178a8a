//! Where gangs and the order of starting would wait for each other.

use std::collections::{BTreeSet, HashMap};

use super::Group;
use crate::JobSetSpec;

/// The positions of the replicated Jobs that cannot start with their gang, because they wait for it.
/// A gang's minimum must leave them out until they are free to start.
///
/// The wait can be direct, or pass through another gang. With the gangs `[a, d]` and `[b, c]`, where `c`
/// depends on `a` and `d` on `b`: `a` waits for `d`, which waits for `b`, then `c`, then `a` again.
pub fn late_joiners(spec: &JobSetSpec, groups: &[Group]) -> BTreeSet<usize> {
    let gangs: Vec<&[usize]> = groups
        .iter()
        .filter(|group| group.is_gang && group.members.len() > 1)
        .map(|group| group.members.as_slice())
        .collect();
    let mut late = BTreeSet::new();
    if gangs.is_empty() {
        return late;
    }
    let dependencies = dependencies(spec);
    // Direct waits first: leaving those out may already break a circle through other gangs.
    for through in [&[][..], &gangs] {
        for gang in &gangs {
            for &member in *gang {
                let awaited = awaited_by(member, &dependencies, through, &late);
                if gang.iter().any(|other| awaited.contains(other)) {
                    late.insert(member);
                }
            }
        }
    }
    late
}

/// For each replicated Job, those that it waits for by `dependsOn` or `InOrder`.
fn dependencies(spec: &JobSetSpec) -> Vec<Vec<usize>> {
    let positions: HashMap<&str, usize> =
        spec.replicated_jobs.iter().enumerate().map(|(at, job)| (job.name.as_str(), at)).collect();
    let mut all = Vec::new();
    for (at, job) in spec.replicated_jobs.iter().enumerate() {
        let named = job.depends_on.iter().filter_map(|other| positions.get(other.name.as_str()).copied());
        let previous = at.checked_sub(1).filter(|_| spec.starts_in_order());
        all.push(named.chain(previous).collect());
    }
    all
}

/// Everything that must have started before `start` can.
fn awaited_by(
    start: usize,
    dependencies: &[Vec<usize>],
    gangs: &[&[usize]],
    late: &BTreeSet<usize>,
) -> BTreeSet<usize> {
    let mut awaited = BTreeSet::new();
    let mut unvisited_gangs = gangs.to_vec();
    let mut to_visit = dependencies[start].clone();
    while let Some(next) = to_visit.pop() {
        if !awaited.insert(next) {
            continue;
        }
        to_visit.extend(&dependencies[next]);
        if let Some(at) = unvisited_gangs.iter().position(|gang| gang.contains(&next)) {
            to_visit.extend(unvisited_gangs.swap_remove(at).iter().filter(|member| !late.contains(member)));
        }
    }
    awaited
}
