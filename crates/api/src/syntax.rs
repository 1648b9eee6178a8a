//! Kubernetes' kinds of names.

/// A kind of name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Syntax {
    /// A DNS-1035 label: the name of a Service, or a host name.
    HostName,
    /// A DNS-1123 label: the name of a volume or a container.
    Label,
    /// A DNS-1123 subdomain: the name of most objects.
    Subdomain,
    /// The key of a label or an annotation.
    LabelKey,
    /// The value of a label.
    LabelValue,
    /// A domain and a path, as in `managedBy`.
    DomainPath,
    /// The name of a failure rule.
    RuleName,
    /// A name in `failureReasons`.
    Identifier,
    /// An item of `onPodFailureReasons`, which can hold a resource's name: `OutOfnvidia.com/gpu`.
    PodReason,
}

impl Syntax {
    /// Whether a text is such a name, and short enough.
    pub fn allows(self, text: &str) -> bool {
        text.len() <= self.max_length() && self.is_well_formed(text)
    }

    pub(crate) fn max_length(self) -> usize {
        match self {
            Self::HostName | Self::Label | Self::LabelValue | Self::DomainPath => 63,
            Self::RuleName | Self::Identifier | Self::PodReason => 128,
            Self::Subdomain => 253,
            Self::LabelKey => 253 + 1 + 63,
        }
    }

    pub(crate) fn is_well_formed(self, text: &str) -> bool {
        let lower = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        match self {
            Self::Label => is_word(text, lower, "-"),
            Self::HostName => is_word(text, lower, "-") && text.starts_with(|c: char| c.is_ascii_lowercase()),
            Self::Subdomain => text.split('.').all(|label| is_word(label, lower, "-")),
            Self::LabelValue => text.is_empty() || is_word(text, alphanumeric, "-_."),
            Self::LabelKey => {
                let (prefix, name) = text.split_once('/').unwrap_or(("none", text));
                Self::Subdomain.allows(prefix) && !name.is_empty() && Self::LabelValue.allows(name)
            }
            Self::DomainPath => text.split_once('/').is_some_and(|(domain, path)| {
                let in_path = |c| alphanumeric(c) || "/-._~%!$&'()*+,;=:".contains(c);
                Self::Subdomain.is_well_formed(domain) && !path.is_empty() && path.chars().all(in_path)
            }),
            Self::Identifier => {
                is_word(text, |c| alphanumeric(c) || c == '_', "")
                    && text.starts_with(|c: char| c.is_ascii_alphabetic())
            }
            Self::PodReason => {
                is_word(text, |c| alphanumeric(c) || c == '_', ",:-./")
                    && text.starts_with(|c: char| c.is_ascii_alphabetic())
            }
            Self::RuleName => {
                is_word(text, |c| alphanumeric(c) || c == '_', ",:")
                    && text.starts_with(|c: char| c.is_ascii_alphabetic())
            }
        }
    }

    /// What such a name looks like, to follow "must be".
    pub fn description(self) -> &'static str {
        match self {
            Self::HostName => {
                "a DNS-1035 label: a-z, 0-9 and '-', starting with a letter and not ending in '-'"
            }
            Self::Label => "a DNS-1123 label: a-z, 0-9 and '-', neither starting nor ending with '-'",
            Self::Subdomain => {
                "a DNS-1123 subdomain: a-z, 0-9, '-' and '.', starting and ending with a letter or digit"
            }
            Self::LabelValue => {
                "a label value: letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
            }
            Self::LabelKey => {
                "a label key: an optional domain and '/', then up to 63 letters, digits, '-', '_' and '.'"
            }
            Self::DomainPath => "a domain-prefixed path, such as example.com/controller",
            Self::Identifier => "letters, digits and '_', starting with a letter",
            Self::PodReason => "a reason such as OOMKilled: one word, starting with a letter",
            Self::RuleName => {
                "letters, digits, '_', ',' and ':', starting with a letter and not ending in ',' or ':'"
            }
        }
    }
}

/// Whether a text starts and ends with an `edge` character, and has only those and `inner` between.
fn is_word(text: &str, edge: impl Fn(char) -> bool + Copy, inner: &str) -> bool {
    text.starts_with(edge) && text.ends_with(edge) && text.chars().all(|c| edge(c) || inner.contains(c))
}
