//! The Kubernetes objects in a file, and where each of their values stands.

mod document;
mod node;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::de::IgnoredAny;
use serde_json::Value;

use self::node::{Content, Node};
use crate::finding::Finding;
use crate::source::{Flaw, MAX_BYTES, Source, Span};

/// A file and the Kubernetes objects in it.
pub(crate) struct Manifest {
    pub(crate) source: Source,
    pub(crate) objects: Vec<Object>,
    /// What is wrong with the file as a file, whatever the kinds of its objects.
    pub(crate) findings: Vec<Finding>,
}

/// An object as kubectl would send it, and as it was written.
pub(crate) struct Object {
    pub(crate) value: Value,
    pub(crate) node: Node,
    pub(crate) in_list: bool,
}

/// The path itself, or the manifests directly inside it if it is a folder.
pub(crate) fn files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let list = || fs::read_dir(path)?.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>();
    let mut files = list().with_context(|| format!("cannot read {}", path.display()))?;
    files.retain(|file| {
        file.is_file() && file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    });
    ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
    files.sort();
    Ok(files)
}

impl Manifest {
    /// Reads a file, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::parse(Source::read(path)?))
    }

    pub(crate) fn parse(source: Source) -> Self {
        let (mut objects, mut findings) = (Vec::new(), Vec::new());
        match source.flaw {
            Some(Flaw::TooLarge) => {
                findings
                    .push(Finding::error(0..0, format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
            }
            Some(Flaw::NotUtf8 { at }) => {
                let message =
                    "the file is not UTF-8, and kubectl would send U+FFFD in place of this character";
                findings.push(Finding::warning(at..at, message));
            }
            None => {}
        }
        let mut reader = document::Reader::new(&source.text);
        for part in split(&source.text) {
            let found = match reader.read(part) {
                Ok(Some(root)) => objects_in(root),
                Ok(None) => Vec::new(),
                Err(refusal) => vec![Err(refusal)],
            };
            for object in found {
                match object {
                    Ok(object) => objects.push(object),
                    Err(refusal) => findings.push(refusal),
                }
            }
            if reader.is_over_limit {
                break;
            }
        }
        findings.extend(reader.warnings);
        Self { source, objects, findings }
    }
}

/// The object that a document is, or the items of its List.
fn objects_in(root: Node) -> Vec<Result<Object, Finding>> {
    let list = match Object::new(root, None) {
        Ok(object) => object,
        Err(refusal) => return vec![Err(refusal)],
    };
    match items(&list.node) {
        Some(items) => items.iter().map(|item| Object::new(item.clone(), Some(&list.value))).collect(),
        None if list.value["kind"] == "List" => {
            vec![Err(Finding::error(list.node.span, "a List needs `items`, if only `[]`"))]
        }
        None => vec![Ok(list)],
    }
}

impl Object {
    fn new(node: Node, list: Option<&Value>) -> Result<Self, Finding> {
        let refuse = |message: &str| Err(Finding::error(node.span.clone(), message));
        match node.content {
            Content::Map(_) if list.is_some() && items(&node).is_some() => {
                return refuse("kubectl takes no List inside a List");
            }
            Content::Map(_) => {}
            Content::List(_) => {
                return refuse("kubectl takes no bare list: put the objects under `items` of a `kind: List`");
            }
            Content::Scalar(_) => {
                return refuse("this is not a Kubernetes object: expected `apiVersion:`, `kind:` and so on");
            }
        }
        let mut value = node.to_value();
        if let Some(list) = list.filter(|_| value["kind"].is_null() && value["apiVersion"].is_null()) {
            value["kind"] = list["kind"].as_str().map(|kind| kind.trim_end_matches("List")).into();
            value["apiVersion"] = list["apiVersion"].clone();
        }
        for field in ["kind", "apiVersion"] {
            if value[field].as_str().is_none_or(str::is_empty) {
                return refuse(&format!("the object has no `{field}`"));
            }
        }
        Ok(Self { value, node, in_list: list.is_some() })
    }
}

/// To kubectl, anything with a list of `items` is a List.
fn items(node: &Node) -> Option<&[Node]> {
    match &node.field("items")?.value.content {
        Content::List(items) => Some(items),
        _ => None,
    }
}

/// Cuts a file into documents, so that an error in one hides no other: JSON objects for as long as
/// they last, then at each line of `---`.
fn split(text: &str) -> Vec<Span> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let mut json = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    while text[start..].trim_start().starts_with('{') && matches!(json.next(), Some(Ok(_))) {
        parts.push(start..json.byte_offset());
        start = json.byte_offset();
    }
    let mut at = start;
    for line in text[start..].split_inclusive('\n') {
        if let Some(rest) = line.strip_prefix("---").map(str::trim)
            && (rest.is_empty() || rest.starts_with('#'))
        {
            parts.push(start..at);
            start = at + line.len();
        }
        at += line.len();
    }
    parts.push(start..text.len());
    parts
}
