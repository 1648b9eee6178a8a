//! The real agent, run as a process on behalf of a simulated pod.

use std::{fs, path::Path};

use jobset_e2e::{ADMIN_USER, Bed, Process, ScratchDir, binary, eventually, free_port};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub(super) const ATTEMPT: &str = "jobset.sigs.k8s.io/in-place-restart-attempt";
pub(super) const RESTART_CODE: i32 = 42;

/// Workers get their folder as `$DIR`, and `idle` for a wait that ends with the test.
const PRELUDE: &str = r#"cd "$DIR"; idle() { while [ -d "$DIR" ]; do sleep 0.1; done; };"#;

pub(super) struct Launch<'a> {
    pub set: &'a str,
    pub pod: &'a str,
    /// The worker's script. Without one the agent is a sidecar.
    pub worker: Option<&'a str>,
    pub env: &'a [&'a str],
    /// The administrator's token if absent.
    pub token: Option<&'a str>,
}

pub(super) struct Agent {
    pub process: Process,
    port: u16,
    dir: ScratchDir,
}

impl<'a> Launch<'a> {
    pub(super) fn sidecar(set: &'a str, pod: &'a str) -> Self {
        Self { set, pod, worker: None, env: &[], token: None }
    }

    pub(super) fn start(&self, bed: &Bed) -> Agent {
        let (dir, port) = (ScratchDir::create(), free_port());
        let token = self.token.map_or_else(|| bed.plane.token(ADMIN_USER), String::from);
        let mut kubeconfig: Value = bed.plane.kubeconfig_text(&bed.plane.url(), &token).parse().unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = bed.api.namespace.as_str().into();
        // With an empty environment the agent cannot find a cluster that the tests themselves run in.
        let mut args = vec![
            "-i".to_owned(),
            format!("KUBECONFIG={}", dir.write("kubeconfig", kubeconfig.to_string()).display()),
            format!("JOBSET_NAME={}", self.set),
            format!("POD_NAME={}", self.pod),
            format!("IN_PLACE_RESTART_EXIT_CODE={RESTART_CODE}"),
        ];
        match self.worker {
            Some(script) => args.extend([
                format!("WORKER_COMMAND={PRELUDE} {script}"),
                format!("DIR={}", dir.join("").display()),
                format!("PATH={}", std::env::var("PATH").unwrap()),
            ]),
            None => {
                args.extend(["STARTUP_PROBE_ADDRESS=127.0.0.1".into(), format!("STARTUP_PROBE_PORT={port}")])
            }
        }
        args.extend(self.env.iter().copied().map(String::from));
        args.push(binary("in-place-restart-agent").display().to_string());
        Agent { process: Process::spawn(Path::new("env"), &args, &[], &dir.join("log")), port, dir }
    }
}

impl Agent {
    /// The HTTP status of `path`, or `None` while the port is closed.
    pub(super) async fn get(&self, path: &str) -> Option<u16> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.ok()?;
        answer.split(' ').nth(1)?.parse().ok()
    }

    pub(super) async fn barrier_is_down(&self) -> bool {
        self.get("/barrier-is-down").await == Some(200)
    }

    pub(super) async fn until_barrier_is_down(&self) {
        eventually("the probe to pass", async || self.barrier_is_down().await.then_some(())).await;
    }

    pub(super) async fn until_logged(&self, text: &str) {
        eventually(&format!("the agent to log {text:?}"), async || {
            self.process.log().contains(text).then_some(())
        })
        .await;
    }

    /// A line that the worker has written to a file.
    pub(super) fn file(&self, name: &str) -> Option<String> {
        Some(fs::read_to_string(self.dir.join(name)).ok()?.strip_suffix('\n')?.to_owned())
    }

    pub(super) async fn until_file(&self, name: &str) -> String {
        eventually(&format!("the worker to write {name}"), async || self.file(name)).await
    }

    pub(super) async fn exit_code(&mut self) -> i32 {
        self.process.exited().await.code().expect("a signal killed the agent")
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- an agent's log\n{}", self.process.log());
        }
    }
}
