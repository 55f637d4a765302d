//! Writes other people's names and sentences into YAML so that they stay text, and so that a reviewer sees all of them.

use connector_mcp::visible;

const WIDTH: usize = 110;
/// What some YAML reader takes for something other than text.
const KEYWORDS: [&str; 12] = [
    "null", "true", "false", "yes", "no", "y", "n", "on", "off", "nan", "inf", "infinity",
];

/// A value that is read back as exactly `text`.
pub(crate) fn text(text: &str) -> String {
    scalar(&text.replace("${", "$${"))
}

/// A key, or a value whose `${VARIABLES}` are meant.
pub(crate) fn scalar(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./' ".contains(c))
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str());
    if plain {
        return text.into();
    }
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        _ if visible(&c.to_string()).len() == c.len_utf8() => c.into(),
        ..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}

/// `text` on one line, for a comment or a terminal.
pub(crate) fn line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// A comment, wrapped.
pub(crate) fn comment(text: &str) -> String {
    wrap(line(text).split(' '), WIDTH)
        .iter()
        .map(|line| format!("# {line}\n"))
        .collect()
}

/// `key: [a, b]`, wrapped.
pub(crate) fn list(key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    self::items(key, items.into_iter().map(|item| text(item.as_ref())).collect())
}

/// The same, from items that are YAML already.
pub(crate) fn items(key: &str, items: Vec<String>) -> String {
    flow(key, "[", items, "]")
}

/// `key: { a: 1, b: 2 }`, wrapped, from entries that are YAML already.
pub(crate) fn map(key: &str, entries: Vec<String>) -> String {
    flow(key, "{ ", entries, " }")
}

/// `key:` with `body` below it, or nothing if there is no body.
pub(crate) fn section(key: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("{key}:\n{}", prefixed("  ", body))
    }
}

pub(crate) fn prefixed(prefix: &str, lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("{}\n", format!("{prefix}{line}").trim_end()))
        .collect()
}

fn flow(key: &str, open: &str, items: Vec<String>, close: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item + ",").collect();
    let lines = wrap(items.iter().map(String::as_str), WIDTH - key.len());
    let indent = " ".repeat(key.len() + ": ".len() + open.len());
    let lines = lines.join(&format!("\n{indent}"));
    format!("{key}: {open}{}{close}\n", lines.strip_suffix(',').unwrap_or_default())
}

fn wrap<'a>(words: impl Iterator<Item = &'a str>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}
