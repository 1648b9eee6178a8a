//! The agent's settings, which all come from the environment.

use std::{
    env,
    ffi::OsString,
    net::IpAddr,
    num::{NonZeroU8, NonZeroU16},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    pub(crate) set: String,
    pub(crate) pod: String,
    pub(crate) restart_code: u8,
    pub(crate) keepalive_seconds: u32,
    pub(crate) mode: Mode,
}

/// What lifting the barrier means.
#[derive(Debug, PartialEq)]
pub(crate) enum Mode {
    Sidecar(Probe),
    MainContainer(Command),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Probe {
    /// `None` stands for all interfaces.
    pub(crate) address: Option<IpAddr>,
    pub(crate) port: u16,
    pub(crate) path: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    pub(crate) shell: PathBuf,
    pub(crate) script: OsString,
    pub(crate) restart_grace: Duration,
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<OsString>> Variables<F> {
    fn get(&self, name: &str) -> Option<OsString> {
        self.0(name).filter(|value| !value.is_empty())
    }

    fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let parsed = value.to_str().and_then(|text| text.parse().ok());
        parsed.map(Some).with_context(|| format!("{name} must be {expected}, not {value:?}"))
    }

    fn required(&self, name: &str) -> Result<String> {
        self.parse(name, "text")?.with_context(|| format!("{name} is not set; take it from the downward API"))
    }

    fn keepalive_seconds(&self) -> Result<u32> {
        const NAME: &str = "IN_PLACE_RESTART_KEEPALIVE_SECONDS";
        let seconds = self.parse(NAME, "from 1 to 290")?.unwrap_or(30);
        // kube opens no longer watch.
        ensure!((1..=290).contains(&seconds), "{NAME} must be from 1 to 290, not {seconds}");
        Ok(seconds)
    }

    fn probe(&self) -> Result<Probe> {
        let path = self.parse("STARTUP_PROBE_PATH", "text")?.unwrap_or_else(|| "/barrier-is-down".to_owned());
        ensure!(path.starts_with('/'), "STARTUP_PROBE_PATH must start with a slash, not {path:?}");
        Ok(Probe {
            address: self.parse("STARTUP_PROBE_ADDRESS", "an IP address")?,
            port: self.parse("STARTUP_PROBE_PORT", "from 1 to 65535")?.map_or(8081, NonZeroU16::get),
            path,
        })
    }

    fn command(&self, script: OsString) -> Result<Command> {
        for name in ["STARTUP_PROBE_PATH", "STARTUP_PROBE_PORT", "STARTUP_PROBE_ADDRESS"] {
            ensure!(self.get(name).is_none(), "{name} is for a sidecar and cannot go with WORKER_COMMAND");
        }
        let grace: Option<u32> = self.parse("IN_PLACE_RESTART_GRACE_SECONDS", "a whole number")?;
        Ok(Command {
            shell: self.shell()?,
            script,
            restart_grace: Duration::from_secs(grace.unwrap_or(0).into()),
        })
    }

    /// Looked up now, so that a pod with no shell fails before it lets the others past the barrier.
    fn shell(&self) -> Result<PathBuf> {
        let name = PathBuf::from(self.get("SHELL").unwrap_or_else(|| "bash".into()));
        let candidates = if name.components().count() > 1 {
            vec![name.clone()]
        } else {
            env::split_paths(&self.get("PATH").unwrap_or_default()).map(|folder| folder.join(&name)).collect()
        };
        let found = candidates.into_iter().find(|path| path.is_file());
        found.with_context(|| format!("there is no shell {name:?} to run WORKER_COMMAND; set SHELL"))
    }
}

impl Settings {
    /// An empty variable counts as unset.
    pub(crate) fn read(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let variables = Variables(lookup);
        Ok(Self {
            set: variables.required("JOBSET_NAME")?,
            pod: variables.required("POD_NAME")?,
            // With 0 the pod would count as succeeded.
            restart_code: variables
                .parse("IN_PLACE_RESTART_EXIT_CODE", "from 1 to 255")?
                .map_or(1, NonZeroU8::get),
            keepalive_seconds: variables.keepalive_seconds()?,
            mode: match variables.get("WORKER_COMMAND") {
                Some(script) => Mode::MainContainer(variables.command(script)?),
                None => Mode::Sidecar(variables.probe()?),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Result<Settings> {
        let all = format!("{variables} JOBSET_NAME=js POD_NAME=p");
        Settings::read(|name| {
            Some(all.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?.into())
        })
    }

    #[test]
    fn empty_variables_mean_the_defaults() {
        let probe = Probe { address: None, port: 8081, path: "/barrier-is-down".into() };
        assert_eq!(
            read("WORKER_COMMAND= STARTUP_PROBE_PORT= IN_PLACE_RESTART_EXIT_CODE=").unwrap(),
            Settings {
                set: "js".into(),
                pod: "p".into(),
                restart_code: 1,
                keepalive_seconds: 30,
                mode: Mode::Sidecar(probe)
            }
        );
    }

    #[test]
    fn the_shell_is_found_on_the_path() {
        let settings =
            read("WORKER_COMMAND=true SHELL=sh PATH=/nowhere:/bin IN_PLACE_RESTART_GRACE_SECONDS=3");
        let command =
            Command { shell: "/bin/sh".into(), script: "true".into(), restart_grace: Duration::from_secs(3) };
        assert_eq!(settings.unwrap().mode, Mode::MainContainer(command));
    }

    #[test]
    fn errors_name_the_variable() {
        for (variables, expected) in [
            ("JOBSET_NAME=", "JOBSET_NAME is not set"),
            ("POD_NAME=", "POD_NAME is not set"),
            ("IN_PLACE_RESTART_EXIT_CODE=0", "IN_PLACE_RESTART_EXIT_CODE must be from 1 to 255"),
            ("IN_PLACE_RESTART_EXIT_CODE=256", "IN_PLACE_RESTART_EXIT_CODE must be from 1 to 255"),
            ("IN_PLACE_RESTART_KEEPALIVE_SECONDS=0", "IN_PLACE_RESTART_KEEPALIVE_SECONDS must be from 1"),
            ("IN_PLACE_RESTART_KEEPALIVE_SECONDS=291", "IN_PLACE_RESTART_KEEPALIVE_SECONDS must be from 1"),
            ("STARTUP_PROBE_PORT=http", "STARTUP_PROBE_PORT must be"),
            ("STARTUP_PROBE_PATH=up", "STARTUP_PROBE_PATH must start"),
            ("STARTUP_PROBE_ADDRESS=localhost", "STARTUP_PROBE_ADDRESS must be an IP address"),
            ("WORKER_COMMAND=true STARTUP_PROBE_PORT=1", "STARTUP_PROBE_PORT is for a sidecar"),
            (
                "WORKER_COMMAND=true IN_PLACE_RESTART_GRACE_SECONDS=-1",
                "IN_PLACE_RESTART_GRACE_SECONDS must be",
            ),
            ("WORKER_COMMAND=true PATH=/nowhere", "there is no shell \"bash\""),
            ("WORKER_COMMAND=true SHELL=/nowhere/sh PATH=/bin", "there is no shell \"/nowhere/sh\""),
        ] {
            let error = read(variables).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{variables}: {error}");
        }
    }
}
