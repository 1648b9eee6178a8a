//! Splitting a list into its items as it arrives, so that a list of any length takes little memory.

use anyhow::{Context, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Deserializer, value::RawValue};

const ITEMS: &[u8] = br#""items":["#;

#[derive(Default)]
pub(super) struct Splitter {
    /// The text before the first item, once all of it has come.
    head: Option<Vec<u8>>,
    unread: Vec<u8>,
    /// Trying again only when the text has doubled keeps a long item from taking quadratic time.
    retry_at: usize,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListMeta {
    pub resource_version: String,
    /// What asks for the next page. Empty on the last.
    #[serde(rename = "continue")]
    pub next: String,
}

impl Splitter {
    /// Takes the next bytes, and passes on items that are whole.
    pub(super) fn push(&mut self, bytes: &[u8], item: impl FnMut(&str)) {
        self.unread.extend_from_slice(bytes);
        if self.unread.len() >= self.retry_at {
            self.split(item);
        }
    }

    /// Passes on the last items. It fails if the list was broken off, or is not one.
    pub(super) fn finish(mut self, mut item: impl FnMut(&str)) -> anyhow::Result<ListMeta> {
        #[derive(Deserialize)]
        struct Rest<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        self.split(&mut item);
        // With no head, this is a whole list in a layout that the API server does not use.
        let text = [self.head.unwrap_or_default(), self.unread].concat();
        let Rest { metadata, items } = serde_json::from_slice(&text).context("unreadable list")?;
        ensure!(!metadata.resource_version.is_empty(), "the list has no resourceVersion");
        items.into_iter().flatten().for_each(|json| item(json.get()));
        Ok(metadata)
    }

    fn split(&mut self, mut item: impl FnMut(&str)) {
        if self.head.is_none() {
            let start = self.unread.windows(ITEMS.len()).position(|text| text == ITEMS);
            let head = start.map(|at| &self.unread[..at + ITEMS.len()]).filter(|head| opens_the_list(head));
            self.head = head.map(<[u8]>::len).map(|length| self.unread.drain(..length).collect());
        }
        let mut rest = &self.unread[..];
        while self.head.is_some() {
            rest = rest.trim_ascii_start();
            rest = rest.strip_prefix(b",").unwrap_or(rest);
            let mut values = Deserializer::from_slice(rest).into_iter::<&RawValue>();
            // Half an item and the closing bracket both end this. `finish` tells them apart.
            let Some(Ok(json)) = values.next() else { break };
            item(json.get());
            rest = &rest[values.byte_offset()..];
        }
        self.unread.drain(..self.unread.len() - rest.len());
        self.retry_at = 2 * self.unread.len();
    }
}

/// Whether these `items` are the list's own, and not those of a volume in one of its pods.
fn opens_the_list(head: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(&[head, b"]}"].concat()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = r#"{"spec":{"items":[{"n":-1.5e3}]},"note":"],€\""}"#;
    const META: &str = r#""metadata":{"resourceVersion":"7","continue":"more"}"#;

    fn split(list: &[u8], chunk: usize) -> Option<(Vec<String>, ListMeta)> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        list.chunks(chunk).for_each(|bytes| splitter.push(bytes, |json| items.push(json.to_owned())));
        let meta = splitter.finish(|json| items.push(json.to_owned())).ok()?;
        Some((items, meta))
    }

    #[test]
    fn a_list_reads_the_same_in_any_pieces_and_half_of_one_is_an_error() {
        for (list, items) in [
            (format!(r#"{{"kind":"JobList",{META},"items":[{FIRST},{{}}]}}"#), vec![FIRST, "{}"]),
            (format!("{{\"items\":[{FIRST}\n,{{}}\n],{META}}}"), vec![FIRST, "{}"]),
            (format!(r#"{{{META}, "items": [ {FIRST}, {{}} ]}}"#), vec![FIRST, "{}"]),
            (format!(r#"{{"items":[],{META}}}"#), vec![]),
            (format!(r#"{{{META},"items":null}}"#), vec![]),
        ] {
            for size in 1..=list.len() {
                let (found, meta) = split(list.as_bytes(), size).unwrap();
                assert_eq!(found, items, "{list} in pieces of {size}");
                assert_eq!(meta, ListMeta { resource_version: "7".into(), next: "more".into() });
                assert_eq!(split(&list.as_bytes()[..size - 1], 16), None, "{list} cut before byte {size}");
            }
        }
    }

    #[test]
    fn items_are_not_kept_until_the_end() {
        let (mut splitter, mut count) = (Splitter::default(), 0);
        splitter.push(br#"{"items":["#, |_| {});
        for _ in 0..1000 {
            splitter.push(format!("{FIRST},").as_bytes(), |_| count += 1);
        }
        assert_eq!((count, splitter.unread.len()), (1000, 0));
    }
}
