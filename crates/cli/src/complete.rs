//! Completion after `kubectl jobset`.
//!
//! kubectl runs a program named `kubectl_complete-jobset` with the words typed so far, and reads
//! one candidate a line, then a directive.

use std::time::Duration;

use clap::{Arg, Command, CommandFactory, ValueHint};
use jobset_api::JobSet;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::Cli;
use crate::cluster::Flags;
use crate::output::plain;

pub(crate) const PROGRAM: &str = "kubectl_complete-jobset";
const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
/// A shell that hangs on Tab is worse than one that offers nothing.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) async fn answer(words: &[String]) -> String {
    let mut root = Cli::command();
    root.build();
    let (typed, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last, earlier));
    let (mut command, mut flags, mut open) = (&root, Flags::default(), None::<&Arg>);
    for word in earlier {
        if let Some(flag) = open.take() {
            remember(&mut flags, flag, word);
        } else if let Some((name, value)) = word.split_once('=') {
            find_flag(command, name).inspect(|flag| remember(&mut flags, flag, value));
        } else {
            open = find_flag(command, word).filter(|flag| flag.get_action().takes_values());
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let (open, typed) = match typed.split_once('=') {
        Some((name, value)) if open.is_none() => (find_flag(command, name), value),
        _ => (open, typed),
    };
    let described =
        |name: String, help: Option<_>| help.map_or(name.clone(), |help| format!("{name}\t{help}"));
    let candidates: Vec<String> = match open
        .or(command.get_positionals().next().filter(|_| !typed.starts_with('-')))
    {
        Some(arg) if matches!(arg.get_value_hint(), ValueHint::FilePath | ValueHint::AnyPath) => {
            return FILES.into();
        }
        Some(arg) => {
            tokio::time::timeout(PATIENCE, values(arg, &flags)).await.ok().flatten().unwrap_or_default()
        }
        None if typed.starts_with('-') => command
            .get_arguments()
            .filter_map(|arg| Some(described(format!("--{}", arg.get_long()?), arg.get_help())))
            .collect(),
        None => {
            command.get_subcommands().map(|sub| described(sub.get_name().into(), sub.get_about())).collect()
        }
    };
    let lines = candidates.iter().filter(|candidate| candidate.starts_with(typed));
    lines.map(|line| plain(line) + "\n").collect::<String>() + NO_FILES
}

fn find_flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| {
        arg.get_long().is_some_and(|long| word == format!("--{long}"))
            || arg.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

fn remember(flags: &mut Flags, flag: &Arg, value: &str) {
    match flag.get_id().as_str() {
        "namespace" => flags.namespace = Some(value.into()),
        "context" => flags.context = Some(value.into()),
        "kubeconfig" => flags.kubeconfig = Some(value.into()),
        "impersonate" => flags.impersonate = Some(value.into()),
        _ => {}
    }
}

async fn values(arg: &Arg, flags: &Flags) -> Option<Vec<String>> {
    let all = ListParams::default();
    Some(match arg.get_id().as_str() {
        "context" => flags.kubeconfig().ok()??.contexts.into_iter().map(|context| context.name).collect(),
        "namespace" => {
            let namespaces = Api::<Namespace>::all(flags.connect().await.ok()?);
            namespaces.list_metadata(&all).await.ok()?.iter().map(ResourceExt::name_any).collect()
        }
        "name" | "names" if arg.is_positional() => {
            let sets = Api::<JobSet>::default_namespaced(flags.connect().await.ok()?);
            sets.list_metadata(&all).await.ok()?.iter().map(ResourceExt::name_any).collect()
        }
        _ => arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn words_complete_by_their_place() {
        for (line, expected) in [
            ("s", "simulate sweep status scale suspend stop :4"),
            ("-n status re", "retry resume restart :4"),
            ("logs --f", "--failed --follow :4"),
            ("status x -o ", "json yaml :4"),
            ("status --output=y", "yaml :4"),
            ("validate a.yaml ", ":0"),
            ("status --kubeconfig ", ":0"),
            ("completion z", "zsh :4"),
        ] {
            let answer = answer(&line.split(' ').map(String::from).collect::<Vec<_>>()).await;
            let candidates: Vec<_> = answer.lines().filter_map(|line| line.split('\t').next()).collect();
            assert_eq!(candidates.join(" "), expected, "{line}");
        }
    }
}
