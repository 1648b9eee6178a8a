//! Reads a scenario file, and writes it again with the output of this run.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::play::Case;

const OUTPUT: &str = "    | ";

/// A line of the file, with the indented lines that continue it.
struct Line {
    number: usize,
    text: String,
}

/// Returns the file with new output, and the errors, each after its line's number.
pub(crate) fn play(file: &str) -> (String, Vec<String>) {
    let (mut played, mut errors) = (String::new(), Vec::new());
    let (mut player, lines) = (Player::default(), lines(file));
    for (position, line) in lines.iter().enumerate() {
        writeln!(played, "{}", line.text).unwrap();
        let more_follows = lines.get(position + 1).is_some_and(|next| next.text.starts_with('&'));
        match player.play(&line.text, more_follows) {
            Ok(output) => {
                for text in output {
                    writeln!(played, "{OUTPUT}{}", text.trim_end()).unwrap();
                }
            }
            Err(error) => errors.push(format!("{}: {}: {error:#}", line.number, player.title)),
        }
    }
    (played, errors)
}

fn lines(file: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for (number, text) in (1..).zip(file.lines()) {
        match lines.last_mut() {
            _ if text.starts_with(OUTPUT) => {}
            Some(last) if text.starts_with(' ') => write!(last.text, "\n{text}").unwrap(),
            Some(_) | None => lines.push(Line { number, text: text.into() }),
        }
    }
    lines
}

#[derive(Default)]
struct Player {
    title: String,
    case: Option<Case>,
    /// `$name` and its text, the longest name first, so that none is taken for the start of another.
    definitions: Vec<(String, String)>,
}

impl Player {
    fn play(&mut self, line: &str, more_follows: bool) -> Result<Vec<String>> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(Vec::new());
        }
        if let Some(title) = line.strip_prefix("== ") {
            (self.title, self.case) = (title.into(), Some(Case::new()));
            return Ok(Vec::new());
        }
        let mut step = line.trim_start_matches("& ").replace('\n', " ");
        if let Some(definition) = step.strip_prefix("let ") {
            let (name, text) = definition.split_once(" = ").context("write: let NAME = TEXT")?;
            let (name, text) = (format!("${name}"), self.expand(text));
            self.definitions.retain(|(earlier, _)| *earlier != name);
            self.definitions.push((name, text));
            self.definitions.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
            return Ok(Vec::new());
        }
        step = self.expand(&step);
        let case = self.case.as_mut().context("a case begins with: == TITLE")?;
        if let Some(expectation) = step.strip_prefix("expect ") {
            return crate::expect::check(case, expectation).map(|()| Vec::new());
        }
        crate::steps::run(case, &step)?;
        if more_follows { Ok(Vec::new()) } else { case.finish_step() }
    }

    fn expand(&self, text: &str) -> String {
        self.definitions.iter().fold(text.into(), |text, (name, value)| text.replace(name, value))
    }
}
