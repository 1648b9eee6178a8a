//! Whose each child is, since a child that is orphaned no longer says, and which sets have one on a node.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    num::NonZeroU64,
};

use jobset_planner::{Kind, Uid};

use super::Owned;

/// A hash that stands for a UID or a name, and is far smaller. It needs no secret key: the API server chooses
/// a child's UID, and two nodes with one digest only cost a pass.
type Digest = NonZeroU64;

fn digest(text: &str) -> Digest {
    NonZeroU64::new(BuildHasherDefault::<DefaultHasher>::default().hash_one(text)).unwrap_or(NonZeroU64::MIN)
}

#[derive(Default)]
pub(super) struct OwnerIndex {
    kinds: HashMap<Kind, Children>,
}

/// The children of one kind.
#[derive(Default)]
struct Children {
    by_uid: HashMap<Digest, (Owner, Option<Digest>)>,
    on_nodes: OnNodes,
    /// During a relist, where the children were that it may not have shown yet.
    on_nodes_before_relist: OnNodes,
}

/// How many children each set has on each node.
type OnNodes = BTreeMap<(Digest, Uid), u32>;

#[derive(Clone, PartialEq)]
pub(super) struct Owner {
    pub set: Uid,
    /// See [`Owned::parent`].
    parent: Digest,
}

impl Owner {
    pub(super) fn of<T: Owned>(child: &T, set: Option<Uid>) -> Option<Self> {
        Some(Self { set: set?, parent: digest(child.parent()?) })
    }
}

impl OwnerIndex {
    /// Notes a child's owner and node, and returns the owner before.
    pub(super) fn replace<T: Owned>(&mut self, child: &T, owner: Option<Owner>) -> Option<Owner> {
        let Children { by_uid, on_nodes, .. } = self.kinds.entry(T::KIND).or_default();
        let (uid, node) = (digest(child.name_and_uid().1), child.node().map(digest));
        let former = match owner {
            Some(owner) => {
                if let Some(node) = node {
                    *on_nodes.entry((node, owner.set.clone())).or_default() += 1;
                }
                by_uid.insert(uid, (owner, node))
            }
            None => by_uid.remove(&uid),
        };
        let (former_owner, former_node) = former?;
        if let Some(node) = former_node {
            let place = (node, former_owner.set.clone());
            match on_nodes.get_mut(&place) {
                Some(count) if *count > 1 => *count -= 1,
                Some(_) | None => drop(on_nodes.remove(&place)),
            }
        }
        Some(former_owner)
    }

    pub(super) fn begin_relist(&mut self, kind: Kind) {
        let children = self.kinds.entry(kind).or_default();
        children.by_uid = HashMap::new();
        children.on_nodes_before_relist.append(&mut children.on_nodes);
    }

    pub(super) fn end_relist(&mut self, kind: Kind) {
        self.kinds.entry(kind).or_default().on_nodes_before_relist.clear();
    }

    pub(super) fn set_of_pod(&self, uid: &str) -> Option<Uid> {
        Some(self.kinds.get(&Kind::Pod)?.by_uid.get(&digest(uid))?.0.set.clone())
    }

    /// The sets that have a pod on this node, in order.
    pub(super) fn sets_on(&self, node: &str) -> Vec<Uid> {
        let Some(pods) = self.kinds.get(&Kind::Pod) else { return Vec::new() };
        let (node, mut sets) = (digest(node), Vec::new());
        for index in [&pods.on_nodes, &pods.on_nodes_before_relist] {
            let places = index.range((node, Uid::default())..).map(|(place, _)| place);
            sets.extend(places.take_while(|(other, _)| *other == node).map(|(_, set)| set.clone()));
        }
        sets.sort_unstable();
        sets.dedup();
        sets
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        let len =
            |kind: &Children| kind.by_uid.len() + kind.on_nodes.len() + kind.on_nodes_before_relist.len();
        self.kinds.values().map(len).sum()
    }
}
