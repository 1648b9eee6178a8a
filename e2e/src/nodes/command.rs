//! Asking an example's own script how its pod ends, so that a test and the example cannot disagree.

use std::process::Command;

use serde_json::Value;

use super::Fate;
use crate::object::Object;

impl Fate {
    /// Runs the `sh -c` script of the pod's first container here, without its sleeps, and ends as it does.
    pub fn of_command(pod: &Value) -> Self {
        let container = &pod["spec"]["containers"][0];
        assert_eq!(container.text("/command/0"), "sh", "only a shell script can be played");
        let env =
            container.items("/env").iter().map(|variable| (variable.text("/name"), value_of(variable, pod)));
        let script = format!("sleep() {{ :; }}\n{}", container.text("/command/2"));
        let output = Command::new("/bin/sh").args(["-c", &script]).env_clear().envs(env).output().unwrap();
        Self::exit_saying(output.status.code().unwrap(), &String::from_utf8_lossy(&output.stdout))
    }
}

fn value_of<'a>(variable: &'a Value, pod: &'a Value) -> &'a str {
    let field = variable.text("/valueFrom/fieldRef/fieldPath");
    match field.strip_prefix("metadata.labels['").and_then(|rest| rest.strip_suffix("']")) {
        Some(key) => pod.label(key),
        None => variable.text("/value"),
    }
}
