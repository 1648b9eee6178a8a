//! The controller under test, as a process.

use std::path::PathBuf;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use parking_lot::Mutex;

use crate::paths::binary;
use crate::plane::{CONTROLLER_USER, ControlPlane, path_flag};
use crate::process::{Process, ScratchDir, free_port, read_log, tail};
use crate::wait::eventually;

/// How a controller is started.
#[derive(Clone, Debug, Default)]
pub struct ControllerOptions {
    /// Further flags, as `--name=value`. Each takes the place of a default flag of that name.
    pub args: Vec<String>,
    /// The text of its `--config` file.
    pub config: Option<String>,
    /// The text of its kubeconfig, to send it through a proxy or give it another identity.
    pub kubeconfig: Option<String>,
    /// Further environment variables.
    pub env: Vec<(String, String)>,
}

/// One controller replica, which can be stopped and started again. Its log is printed if the test fails.
pub struct Controller {
    args: Vec<String>,
    env: Vec<(String, String)>,
    health_port: u16,
    process: Mutex<Option<Process>>,
    dir: ScratchDir,
}

impl Controller {
    /// Prepares a controller for one namespace, or for all. It runs after [`Controller::start`].
    pub fn new(plane: &ControlPlane, namespace: Option<&str>, options: ControllerOptions) -> Self {
        let dir = ScratchDir::create();
        let health_port = free_port();
        let direct = || plane.kubeconfig_text(&plane.url(), &plane.token(CONTROLLER_USER));
        let mut args = vec![
            path_flag("kubeconfig", &dir.write("kubeconfig", options.kubeconfig.unwrap_or_else(direct))),
            "--leader-elect=false".to_owned(),
            "--webhooks=false".to_owned(),
            "--metrics-bind-address=0".to_owned(),
            format!("--health-probe-bind-address=127.0.0.1:{health_port}"),
        ];
        args.extend(namespace.map(|namespace| format!("--watch-namespace={namespace}")));
        args.extend(options.config.map(|text| path_flag("config", &dir.write("config.yaml", text))));
        args.retain(|default| {
            !options.args.iter().any(|arg| arg.split('=').next() == default.split('=').next())
        });
        args.extend(options.args);
        Self { args, env: options.env, health_port, process: Mutex::new(None), dir }
    }

    /// Starts the process, killing any that runs. It does not wait for readiness.
    pub fn start(&self) {
        self.kill();
        let process = Process::spawn(&binary("jobset-controller"), &self.args, &self.env, &self.log_path());
        *self.process.lock() = Some(process);
    }

    /// Ends the process with SIGKILL.
    pub fn kill(&self) {
        *self.process.lock() = None;
    }

    /// Sends SIGTERM and waits for the process to end.
    pub async fn stop(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    /// Waits for the process to end.
    pub async fn exited(&self) -> ExitStatus {
        eventually("the controller to end", async || self.with_process(Process::exit_status)).await
    }

    /// Whether the process has ended, by itself or by a signal.
    pub fn has_ended(&self) -> bool {
        self.with_process(Process::exit_status).is_some()
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) {
        self.with_process(|process| process.signal(signal));
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.with_process(|process| process.pid())
    }

    /// The loopback port of `/healthz` and `/readyz`.
    pub fn health_port(&self) -> u16 {
        self.health_port
    }

    /// Waits until `/readyz` answers 200.
    pub async fn ready(&self) {
        let url = format!("http://127.0.0.1:{}", self.health_port);
        let mut config = kube::Config::new(url.parse().unwrap());
        config.default_retry = false;
        let client = kube::Client::try_from(config).unwrap();
        eventually("the controller to be ready", async || {
            self.with_process(Process::assert_running);
            client.request_text(http::Request::get("/readyz").body(Vec::new()).unwrap()).await.ok()
        })
        .await;
    }

    /// All that it has printed, over all its runs.
    pub fn log(&self) -> String {
        read_log(&self.log_path())
    }

    fn log_path(&self) -> PathBuf {
        self.dir.join("controller.log")
    }

    fn with_process<T>(&self, act: impl FnOnce(&mut Process) -> T) -> T {
        act(self.process.lock().as_mut().expect("the controller is not started"))
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of the controller's log\n{}", tail(&self.log()));
        }
    }
}
