//! The limits on a spec's size. They are measured on its text, so a request can be refused unparsed.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::ViolationKind::{TooLong, TooMany};
use super::{FieldPath, Findings, Violation};

/// etcd takes objects of 1.5 MiB, and the status and the managed fields need room too.
pub(super) const MAX_SPEC_BYTES: usize = 1 << 20;

/// Once parsed, a JSON object takes about 700 bytes, however short its text is.
const MAX_SPEC_OBJECTS: usize = 30_000;

/// A template is copied for each Job that is being created.
const MAX_TEMPLATE_OBJECTS: usize = 5_000;

/// The limits on size that a set breaks. Both arguments are whole JobSets as compact JSON, which is
/// how the API server sends them. A stored set is not held to a limit that it is already beyond.
pub fn too_large(set: &str, old: Option<&str>) -> Vec<Violation> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        spec: &'a RawValue,
    }
    let measure =
        |set| serde_json::from_str(set).map(|Object { spec }| Size::of(spec.get())).unwrap_or_default();
    compare(&measure(set), || old.map(measure)).violations
}

/// Like [`too_large`], for sets that are parsed already.
pub(super) fn check(set: &Value, old: Option<&Value>) -> Findings {
    let measure = |set: &Value| Size::of(&set["spec"].to_string());
    compare(&measure(set), || old.map(measure))
}

fn compare(size: &Size, old: impl FnOnce() -> Option<Size>) -> Findings {
    let findings = size.check(&Size::default());
    if findings.violations.is_empty() {
        return findings;
    }
    size.check(&old().unwrap_or_default())
}

#[derive(Default)]
struct Size {
    bytes: usize,
    objects: usize,
    /// The objects in each replicated Job's template.
    templates: Vec<usize>,
}

impl Size {
    fn of(spec: &str) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec<'a> {
            #[serde(borrow)]
            replicated_jobs: Vec<Item<'a>>,
            suspend: Option<bool>,
        }
        #[derive(Deserialize)]
        struct Item<'a> {
            #[serde(borrow)]
            template: Option<&'a RawValue>,
        }
        // A spec of the wrong shape is refused later, with a better message.
        let Spec { replicated_jobs, suspend } = serde_json::from_str(spec).unwrap_or_default();
        // Setting `suspend` must never be what takes a spec past the limit.
        let suspend_bytes = suspend.map_or(0, |suspend| format!(r#""suspend":{suspend},"#).len());
        // Go spends six bytes on each of these characters, and `serde_json` one.
        let escapes: usize =
            [r"\u003c", r"\u003e", r"\u0026"].iter().map(|escape| spec.matches(escape).count()).sum();
        let in_template = |item: &Item| item.template.map_or(0, |template| count_objects(template.get()));
        Self {
            bytes: spec.len().saturating_sub(suspend_bytes + 5 * escapes),
            objects: count_objects(spec),
            templates: replicated_jobs.iter().map(in_template).collect(),
        }
    }

    fn check(&self, old: &Self) -> Findings {
        let mut findings = Findings::default();
        if self.bytes > MAX_SPEC_BYTES && old.bytes <= MAX_SPEC_BYTES {
            let message = format!("is {} bytes as JSON, and may be at most {MAX_SPEC_BYTES}", self.bytes);
            findings.exceed(FieldPath::spec(), TooLong, MAX_SPEC_BYTES, message);
        }
        let mut check_objects = |path: &dyn Fn() -> FieldPath,
                                 objects: usize,
                                 before: usize,
                                 limit: usize| {
            if objects > limit && before <= limit {
                let message = format!(
                    "holds {objects} objects, such as variables and tolerations, and may hold at most {limit}"
                );
                findings.exceed(path(), TooMany, limit, message);
            }
        };
        check_objects(&FieldPath::spec, self.objects, old.objects, MAX_SPEC_OBJECTS);
        for (at, objects) in self.templates.iter().enumerate() {
            let before = old.templates.get(at).copied().unwrap_or(0);
            check_objects(
                &|| FieldPath::replicated_job(at).field("template"),
                *objects,
                before,
                MAX_TEMPLATE_OBJECTS,
            );
        }
        findings
    }
}

/// Counts the opening braces that are not inside a string.
fn count_objects(json: &str) -> usize {
    let (mut count, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
