//! Reading files as kubectl does, and remembering where each value stands.

mod dialect;
mod node;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use serde::de::IgnoredAny;
use serde_json::Value;

use self::node::Content;
pub(crate) use self::node::{Node, Span};
use crate::finding::Finding;

const MAX_BYTES: usize = 8 << 20;

/// A file and the Kubernetes objects in it.
pub(crate) struct Manifest {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) objects: Vec<Object>,
    /// What is wrong with the file as a file, whatever the kinds of its objects.
    pub(crate) findings: Vec<Finding>,
}

/// An object as kubectl would send it, and as it was written.
pub(crate) struct Object {
    pub(crate) value: Value,
    pub(crate) node: Rc<Node>,
    pub(crate) in_list: bool,
}

/// The path itself, or the manifests directly inside it if it is a folder.
pub(crate) fn files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let list = || fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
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
        let from_stdin = path == Path::new("-");
        let name = if from_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let mut fill = |input: &mut dyn Read| input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        let read = if from_stdin {
            fill(&mut io::stdin())
        } else {
            File::open(path).and_then(|mut file| fill(&mut file))
        };
        read.with_context(|| format!("cannot read {name}"))?;
        Ok(Self::parse(name, &bytes))
    }

    pub(crate) fn parse(name: String, bytes: &[u8]) -> Self {
        let mut manifest = Self { name, text: String::new(), objects: Vec::new(), findings: Vec::new() };
        if bytes.len() > MAX_BYTES {
            manifest
                .findings
                .push(Finding::error(0..0, format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
            return manifest;
        }
        let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
        if damaged && let Some(at) = text.find(char::REPLACEMENT_CHARACTER) {
            let message = "the file is not UTF-8, and kubectl would send U+FFFD in place of this character";
            manifest.findings.push(Finding::warning(at..at, message));
        }
        if let Err(refusal) = manifest.read_documents(&text) {
            manifest.findings.push(refusal);
        }
        manifest.text = text.into_owned();
        manifest
    }

    fn read_documents(&mut self, text: &str) -> Result<(), Finding> {
        let mut size = yaml::Size::default();
        for part in split(text)? {
            let root = yaml::parse(text, part, &mut size, &mut self.findings);
            match root.and_then(|root| root.map_or(Ok(()), |root| self.add_document(root))) {
                Err(refusal) if size.is_spent() => return Err(refusal),
                Err(refusal) => self.findings.push(refusal),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn add_document(&mut self, root: Rc<Node>) -> Result<(), Finding> {
        if matches!(root.content, Content::Scalar(Value::Null)) {
            return Ok(());
        }
        let Some(items) = items(&root) else {
            let object = Object::new(root, None)?;
            if object.value["kind"] == "List" {
                return Err(Finding::error(object.node.span.clone(), "a List needs `items`, if only `[]`"));
            }
            self.objects.push(object);
            return Ok(());
        };
        let list = Object::new(root.clone(), None)?;
        for item in items {
            match Object::new(item.clone(), Some(&list.value)) {
                Ok(object) => self.objects.push(object),
                Err(refusal) => self.findings.push(refusal),
            }
        }
        Ok(())
    }
}

impl Object {
    fn new(node: Rc<Node>, list: Option<&Value>) -> Result<Self, Finding> {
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
fn items(node: &Node) -> Option<&[Rc<Node>]> {
    match &node.field("items")?.value.content {
        Content::List(items) => Some(items),
        _ => None,
    }
}

/// Cuts a file into documents: JSON objects for as long as they last, then at each line of `---`.
fn split(text: &str) -> Result<Vec<Span>, Finding> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let mut json = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    while text[start..].trim_start().starts_with('{') && matches!(json.next(), Some(Ok(_))) {
        parts.push(start..json.byte_offset());
        start = json.byte_offset();
    }
    let mut at = start;
    for line in text[start..].split_inclusive('\n') {
        let forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\r' | '\n' | '\u{85}');
        if let Some((column, found)) = line.char_indices().find(|(_, c)| forbidden(*c)) {
            let hint = if found == '\0' {
                "; save the file as UTF-8, or as UTF-16 with a byte-order mark"
            } else {
                ""
            };
            let message = format!("the control character U+{:04X} is not allowed{hint}", u32::from(found));
            return Err(Finding::error(at + column..at + column, message));
        }
        if let Some(rest) = line.strip_prefix("---").map(str::trim) {
            if !rest.is_empty() && !rest.starts_with('#') {
                let message = "kubectl allows only a comment after the `---` that separates documents";
                return Err(Finding::error(at..at + line.len(), message));
            }
            parts.push(start..at);
            start = at + line.len();
        }
        at += line.len();
    }
    parts.push(start..text.len());
    Ok(parts)
}
