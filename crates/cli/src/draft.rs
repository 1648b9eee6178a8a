//! Changing a JobSet's JSON, wherever it keeps a field: in the spec or in the policy annotation.

use anyhow::{Context, bail};
use jobset_api::keys;
use serde_json::{Map, Value, json};

use crate::output::Format;

/// The JSON of a set that has been decoded, so that its parts have the right types.
pub(crate) struct Draft(pub(crate) Value);

impl Draft {
    pub(crate) fn annotate(&mut self, key: &str, value: &str) {
        self.0["metadata"]["annotations"][key] = value.into();
    }

    pub(crate) fn replicated_job(&mut self, position: usize) -> &mut Value {
        &mut self.0["spec"]["replicatedJobs"][position]
    }

    /// Changes the item of `sweeps` for a replicated Job, which is added if there is none.
    pub(crate) fn sweep(
        &mut self,
        replicated_job: &str,
        change: impl FnOnce(&mut Value),
    ) -> anyhow::Result<()> {
        self.item("sweeps", replicated_job, change)
    }

    /// The same for `indexPolicies`.
    pub(crate) fn index_policy(
        &mut self,
        replicated_job: &str,
        change: impl FnOnce(&mut Value),
    ) -> anyhow::Result<()> {
        self.item("indexPolicies", replicated_job, change)
    }

    /// A list that is in neither place starts in the spec. The annotation is smaller, and a client
    /// such as Trainer may put its own copy of it back.
    fn item(
        &mut self,
        list: &str,
        replicated_job: &str,
        change: impl FnOnce(&mut Value),
    ) -> anyhow::Result<()> {
        let text = self.0["metadata"]["annotations"][keys::POLICY].as_str().unwrap_or_default();
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let mut policy: Value = serde_saphyr::from_str_with_options(text, options)
            .with_context(|| format!("the annotation {} cannot be read", keys::POLICY))?;
        if policy[list].is_null() {
            change(find_or_add(&mut self.0["spec"][list], replicated_job)?);
            return Ok(());
        }
        change(find_or_add(&mut policy[list], replicated_job)?);
        let text = if text.trim_start().starts_with('{') {
            policy.to_string()
        } else {
            Format::Yaml.text(&policy)?
        };
        self.annotate(keys::POLICY, &text);
        Ok(())
    }
}

fn find_or_add<'a>(list: &'a mut Value, replicated_job: &str) -> anyhow::Result<&'a mut Value> {
    if list.is_null() {
        *list = json!([]);
    }
    let Value::Array(items) = list else { bail!("the policy has {list} in place of a list") };
    let position =
        items.iter().position(|item| item["replicatedJob"] == replicated_job).unwrap_or(items.len());
    if position == items.len() {
        items.push(json!({"replicatedJob": replicated_job}));
    }
    Ok(&mut items[position])
}

/// Takes these keys out of the object at a JSON pointer, if there is one.
pub(crate) fn remove(value: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(object) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
        Map::retain(object, |key, _| !keys.contains(&key.as_str()));
    }
}
