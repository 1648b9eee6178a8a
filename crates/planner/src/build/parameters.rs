//! The variables that a sweep gives to the containers of one Job.

use std::collections::BTreeMap;

use jobset_api::{INDEX_VARIABLE, keys};
use serde_json::{Value, json};

use super::{items, object};

/// The parameters of one index.
pub(crate) type Parameters = BTreeMap<String, String>;

/// They go first, so that the template's own variables can refer to them.
pub(super) fn add_variables(job: &mut Value, index: u32, parameters: &Parameters) {
    let mut variables = vec![json!({"name": INDEX_VARIABLE, "value": index.to_string()})];
    for (name, value) in parameters.iter().filter(|(name, _)| *name != INDEX_VARIABLE) {
        variables.push(json!({"name": name, "value": escape(value)}));
    }
    let is_overridden = |variable: &Value| {
        variable["name"].as_str().is_some_and(|name| name == INDEX_VARIABLE || parameters.contains_key(name))
    };
    let pod = object(job, &["spec", "template", "spec"]);
    for list in ["initContainers", "containers"] {
        let Some(Value::Array(containers)) = pod.get_mut(list) else { continue };
        for container in containers {
            let mut env = variables.clone();
            env.extend(items(&container["env"]).iter().filter(|variable| !is_overridden(variable)).cloned());
            object(container, &[]).insert("env".into(), env.into());
        }
    }
    if let Some(digest) = parameters_digest(parameters) {
        let annotations = object(job, &["metadata", "annotations"]);
        annotations.insert(keys::PARAMETERS_DIGEST.into(), format!("{digest:x}").into());
    }
}

/// The kubelet expands `$(NAME)` in a value and turns `$$` into `$`. Any other `$` it leaves alone.
fn escape(value: &str) -> String {
    let mut escaped = String::with_capacity(value.len());
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        escaped.push(character);
        if character == '$' && matches!(characters.peek(), Some('$' | '(')) {
            escaped.push('$');
        }
    }
    escaped
}

/// FNV-1a over the names and values, or `None` if there are none. Jobs store it, so it must not change.
pub(crate) fn parameters_digest(parameters: &Parameters) -> Option<u64> {
    if parameters.is_empty() {
        return None;
    }
    let mut digest: u64 = 0xcbf2_9ce4_8422_2325;
    for (name, value) in parameters {
        for byte in name.bytes().chain([0]).chain(value.bytes()).chain([0]) {
            digest = (digest ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    Some(digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_escaped_only_where_the_kubelet_would_change_it() {
        for (value, escaped) in
            [("5$ or $HOME$", "5$ or $HOME$"), ("$(LR)", "$$(LR)"), ("a$$b", "a$$$b"), ("$$(LR)", "$$$$(LR)")]
        {
            assert_eq!(escape(value), escaped);
        }
    }

    #[test]
    fn parameters_come_first_and_replace_the_templates_variables() {
        let env = json!([{"name": "OUT", "value": "/out/$(LR)"}, {"name": "LR", "valueFrom": {}}]);
        let mut job =
            json!({"spec": {"template": {"spec": {"initContainers": [{}], "containers": [{"env": env}]}}}});
        add_variables(&mut job, 7, &Parameters::from([("LR".into(), "1e-3".into())]));

        let [index, rate] =
            [json!({"name": "JOBSET_INDEX", "value": "7"}), json!({"name": "LR", "value": "1e-3"})];
        assert_eq!(
            job["spec"]["template"]["spec"],
            json!({"initContainers": [{"env": [index, rate]}], "containers": [{"env": [index, rate, env[0]]}]})
        );
        assert_eq!(job["metadata"]["annotations"][keys::PARAMETERS_DIGEST], "1ae217f65ad0125d");
    }
}
