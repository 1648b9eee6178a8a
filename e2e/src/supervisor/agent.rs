//! The real agent, run as a process on behalf of a simulated pod.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::Value;

use super::{AUDIENCE, token};
use crate::api::Api;
use crate::object::Object;
use crate::paths::binary;
use crate::process::{Process, ScratchDir};
use crate::wait::eventually;

/// An agent whose process is a shell that runs what the test tells it to.
pub struct Agent {
    /// The pod, as it was when the agent started.
    pub pod: Value,
    process: Mutex<Process>,
    /// Closing it ends the shell.
    input: File,
    dir: ScratchDir,
}

impl Agent {
    /// The script that the pod's container must run with `sh -c`.
    pub const SCRIPT: &str = r#"cd "$DIR"; exec 4<input; echo "$JOBSET_ATTEMPT" >>attempts; while read -r line <&4; do eval "$line"; done"#;

    /// Runs the command and the variables of the pod's first container, with a folder for its two volumes.
    pub async fn start(api: &Api, pod: &Value) -> Self {
        let dir = ScratchDir::create();
        for volume in ["agent", "identity"] {
            fs::create_dir(dir.join(volume)).unwrap();
        }
        dir.write("identity/token", token(api, pod, AUDIENCE).await);
        assert!(std::process::Command::new("mkfifo").arg(dir.join("input")).status().unwrap().success());
        let input = File::options().read(true).write(true).open(dir.join("input")).unwrap();
        Self { process: Mutex::new(spawn(pod, &dir)), pod: pod.clone(), input, dir }
    }

    /// Starts the container again, as a kubelet does under `restartPolicy: OnFailure`.
    pub fn restart_container(&self) {
        *self.process.lock() = spawn(&self.pod, &self.dir);
    }

    /// Has the process run a line of shell, such as `exit 1`.
    pub fn run(&self, line: &str) {
        writeln!(&self.input, "{line}").unwrap();
    }

    /// Like [`Self::run`], and waits until the line has run.
    pub async fn call(&self, line: &str) {
        self.run(&format!("{line}; : >called"));
        eventually(line, async || fs::remove_file(self.dir.join("called")).ok()).await;
    }

    /// Where a file of the process's folder is.
    pub fn path(&self, file: &str) -> std::path::PathBuf {
        self.dir.join(file)
    }

    /// A file of the process's folder, or nothing.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap_or_default()
    }

    /// The `JOBSET_ATTEMPT` of each process so far.
    pub fn attempts(&self) -> Vec<u32> {
        self.read("attempts").lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Sends a signal to the agent.
    pub fn signal(&self, signal: Signal) {
        self.process.lock().signal(signal);
    }

    /// The agent's process id.
    pub fn pid(&self) -> u32 {
        self.process.lock().pid()
    }

    /// Whether the container has ended.
    pub fn has_ended(&self) -> bool {
        self.process.lock().exit_status().is_some()
    }

    /// Waits for the container to end, and returns its exit code.
    pub async fn exit_code(&self) -> i32 {
        eventually("the agent to end", async || self.process.lock().exit_status()).await.code().unwrap()
    }

    /// The container's log.
    pub fn log(&self) -> String {
        self.read("log")
    }
}

fn spawn(pod: &Value, dir: &ScratchDir) -> Process {
    let folder = dir.join("").display().to_string();
    let variables = pod.items("/spec/containers/0/env").iter();
    let mut env: Vec<_> =
        variables.map(|env| (env.text("/name").into(), env.text("/value").into())).collect();
    env.extend(["JOBSET_SUPERVISOR_DIR", "DIR"].map(|name| (name.to_owned(), folder.clone())));
    let command: Vec<_> = pod.items("/spec/containers/0/command").iter().map(|word| word.text("")).collect();
    let program = Path::new(command[0]).file_name().unwrap().to_str().unwrap();
    Process::spawn(&binary(program), &command[1..], &env, &dir.join("log"))
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}, attempts {:?}\n{:.2000}", self.pod.name(), self.attempts(), self.log());
        }
    }
}
