//! Running the pinned kubectl.

use std::path::PathBuf;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::paths::tool;

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    /// The exit code, absent if a signal ended it.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Runs any command to its end, with `input` on its standard input.
    pub async fn of(command: &mut Command, input: &str) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // A command may end without reading its input.
        let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
        let output = tokio::join!(child.wait_with_output(), feed).0.unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Standard output of a command that must have succeeded.
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// kubectl, aimed at one namespace of one cluster.
#[derive(Clone)]
pub struct Kubectl {
    /// The cluster's kubeconfig. The discovery cache is kept beside it.
    pub kubeconfig: PathBuf,
    /// The default namespace.
    pub namespace: String,
}

impl Kubectl {
    /// Runs kubectl with `input` on its standard input.
    pub async fn try_run(&self, args: &[&str], input: &str) -> Output {
        let mut command = Command::new(tool("kubectl"));
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBERC", "off");
        command.env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl-cache"));
        Output::of(command.args(["--namespace", &self.namespace]).args(args), input).await
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub async fn run(&self, args: &[&str]) -> String {
        self.try_run(args, "").await.success()
    }
}
