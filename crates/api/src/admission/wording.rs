//! Puts users' text into messages.

/// A user's text in quotes, safe to print.
pub(crate) fn quote(text: &str) -> String {
    format!("\"{}\"", one_line(text, 100))
}

/// At most `limit` characters of a text, none of which moves the cursor.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let cut = if text.chars().nth(limit).is_some() { "..." } else { "" };
    text.chars().take(limit).map(|c| if c.is_control() { ' ' } else { c }).chain(cut.chars()).collect()
}

/// A hint at the choice that a misspelt word is closest to, or nothing.
pub(crate) fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    if word.len() > 64 {
        return String::new();
    }
    let word = word.to_lowercase();
    let scored =
        choices.into_iter().map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice));
    let closest = scored.min().filter(|(distance, _)| *distance <= (word.len() / 3).min(3));
    closest.map(|(_, choice)| format!("; did you mean {}?", quote(choice))).unwrap_or_default()
}
