//! `kubectl jobset`, run through the real kubectl.

mod logs;
mod simulate;
mod status;
mod steer;
mod validate;

use jobset_e2e::{Bed, Output, Process, ScratchDir, binary, tool};
use tokio::process::Command;

/// The plugin, installed as the manual says, and aimed at a bed.
pub(crate) struct Plugin {
    dir: ScratchDir,
    flags: Vec<String>,
}

impl Plugin {
    pub(crate) fn new(bed: &Bed) -> Self {
        let dir = ScratchDir::create();
        for name in ["kubectl-jobset", "kubectl_complete-jobset"] {
            std::os::unix::fs::symlink(binary("kubectl-jobset"), dir.join(name)).unwrap();
        }
        let flags = vec![
            format!("--kubeconfig={}", bed.plane.kubeconfig().display()),
            "-n".into(),
            bed.api.namespace.clone(),
        ];
        Self { dir, flags }
    }

    fn args(&self, line: &str) -> Vec<String> {
        ["jobset".into()]
            .into_iter()
            .chain(self.flags.clone())
            .chain(line.split(' ').map(String::from))
            .collect()
    }

    fn kubectl(&self) -> Command {
        let mut command = Command::new(tool("kubectl"));
        command.env_clear().env("PATH", self.dir.join(""));
        command
    }

    pub(crate) async fn run(&self, line: &str) -> Output {
        self.feed(line, "").await
    }

    async fn feed(&self, line: &str, input: &str) -> Output {
        Output::of(self.kubectl().args(self.args(line)), input).await
    }

    /// Starts a command that runs on, with its output in a file of that name.
    fn spawn(&self, line: &str, log: &str) -> Process {
        let path = [("PATH".to_owned(), self.dir.join("").display().to_string())];
        Process::spawn(&tool("kubectl"), &self.args(line), &path, &self.dir.join(log))
    }
}

async fn until_printed(bed: &Bed, process: &Process, text: &str) {
    bed.until(&format!("the plugin to print {text:?}"), async || process.log().contains(text).then_some(()))
        .await;
}
