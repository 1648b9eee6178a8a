//! Three ranks that train until one of them leaves, and the folder that they share with the test.
//!
//! | File in `/drill` | Content |
//! |---|---|
//! | `order` | What rank 1 must do in the first attempt: `crash`, `exit-42`, `fill-disk` or, for the stand-in, `await-sigterm` |
//! | `checkpoint` | Saved by rank 0 at every fifth step, and by rank 1 eight seconds after a SIGTERM |
//! | `log` | One [`LogLine`] for each resume, save and step |
//!
//! After `crash` the peers take 3 s to exit. Among equal exits only time tells the cause, and Kubernetes keeps
//! whole seconds. After any other fault they exit at once.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jobset_e2e::{ScratchDir, repo_path, yaml};
use serde_json::{Value, json};

use crate::site::{variable, worker_image};

#[derive(Clone, Copy, Debug)]
pub(super) enum Program {
    /// `stand-in.sh`.
    StandIn,
    /// `train.py`, with the Python environment that `PYTORCH` names.
    PyTorch,
}

/// How restarts are carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Recreate,
    Supervisor,
}

#[derive(Clone, Debug)]
pub(super) struct LogLine {
    /// The machine's uptime in seconds, which all the nodes share.
    pub time: f64,
    pub attempt: u32,
    pub rank: u32,
    /// `resumed`, `saved` or `stepped`.
    pub event: String,
    pub step: u32,
    /// A digest of the model.
    pub state: String,
}

pub(super) struct Workload {
    program: Program,
    pub way: Way,
    shared: ScratchDir,
}

impl Workload {
    pub(super) fn new(program: Program, way: Way) -> Self {
        let shared = ScratchDir::create();
        let files = [
            ("stand-in.sh", include_str!("stand-in.sh")),
            ("train.py", include_str!("train.py")),
            ("order", ""),
            ("log", ""),
        ];
        // The ranks do not run as root.
        for (name, text) in files {
            fs::set_permissions(shared.write(name, text), Permissions::from_mode(0o666)).unwrap();
        }
        fs::set_permissions(shared.join(""), Permissions::from_mode(0o777)).unwrap();
        Self { program, way, shared }
    }

    /// The JobSet `drill`, under the policy that the manual recommends.
    pub(super) fn manifest(&self) -> Value {
        let mut set = yaml(&fs::read_to_string(repo_path("examples/training.yaml")).unwrap());
        let replicated_job = |rank| {
            let pod = self.pod(rank);
            json!({"name": format!("rank{rank}"), "template": {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}})
        };
        set["metadata"]["name"] = "drill".into();
        set["spec"]["replicatedJobs"] = (0..3).map(replicated_job).collect();
        if self.way == Way::Supervisor {
            set["spec"]["supervisor"] = json!({});
            set["spec"]["nodeFailurePolicy"]["afterSeconds"] = 10.into();
        }
        set
    }

    fn pod(&self, rank: u32) -> Value {
        let mut folders = vec![(self.shared.join("").display().to_string(), "/drill".to_owned())];
        let command = match self.program {
            Program::StandIn => "sh /drill/stand-in.sh".to_owned(),
            Program::PyTorch => {
                let prefix = variable("PYTORCH");
                // The image has no C library, so the machine's is mounted too.
                let needed = [&prefix, "/lib", "/lib64"].into_iter().filter(|path| Path::new(path).exists());
                folders.extend(needed.map(|path| (path.to_owned(), path.to_owned())));
                format!(
                    "{prefix}/bin/torchrun --nnodes=3 --node-rank={rank} --master-addr=drill-rank0-0-0.drill \
                     --master-port=29500 /drill/train.py"
                )
            }
        };
        let mut volumes = vec![json!({"name": "scratch", "emptyDir": {}})];
        let mut mounts = vec![json!({"name": "scratch", "mountPath": "/scratch"})];
        for (number, (host, inside)) in folders.into_iter().enumerate() {
            let name = format!("host-{number}");
            volumes.push(json!({"name": name, "hostPath": {"path": host}}));
            mounts.push(json!({"name": name, "mountPath": inside, "readOnly": inside != "/drill"}));
        }
        let attempt = "metadata.labels['jobset.sigs.k8s.io/restart-attempt']";
        let container = json!({
            "name": "main", "image": worker_image(), "command": command.split(' ').collect::<Vec<_>>(),
            "terminationMessagePolicy": "FallbackToLogsOnError", "volumeMounts": mounts,
            "env": [
                {"name": "ATTEMPT", "valueFrom": {"fieldRef": {"fieldPath": attempt}}},
                {"name": "RANK", "value": rank.to_string()},
                {"name": "USER", "value": "drill"},
                {"name": "OMP_NUM_THREADS", "value": "1"},
            ],
        });
        json!({"restartPolicy": "Never", "volumes": volumes, "containers": [container]})
    }

    pub(super) fn order(&self, order: &str) {
        self.shared.write("order", order);
    }

    pub(super) fn log(&self) -> Vec<LogLine> {
        let parse = |line: &str| {
            let fields: Vec<_> = line.split(' ').collect();
            let [time, attempt, rank, event, step, state] = fields[..] else {
                panic!("bad log line {line:?}")
            };
            LogLine {
                time: time.parse().unwrap(),
                attempt: attempt.parse().unwrap(),
                rank: rank.parse().unwrap(),
                event: event.to_owned(),
                step: step.parse().unwrap(),
                state: state.to_owned(),
            }
        };
        fs::read_to_string(self.shared.join("log")).unwrap().lines().map(parse).collect()
    }
}

pub(super) fn uptime() -> f64 {
    fs::read_to_string("/proc/uptime").unwrap().split(' ').next().unwrap().parse().unwrap()
}
