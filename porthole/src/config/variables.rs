//! Fills `${NAME}` and `${NAME:-default}` from the environment.

use std::{cell::Cell, collections::BTreeMap};

use super::{
    findings::Findings,
    tree::{Content, Node},
};

const MALFORMED: &str = "a variable is written ${NAME} or ${NAME:-default}; for a plain ${, write $${";

/// Fills every string of the tree, and rejects those that cannot be filled. Gives the strings that now hold something of the
/// environment's, by their paths.
pub(super) fn fill_all(
    root: &mut Node,
    environment: &dyn Fn(&str) -> Option<String>,
    findings: &mut Findings,
) -> BTreeMap<String, String> {
    let mut from_environment = BTreeMap::new();
    root.walk("", &mut |path, node| {
        let Content::Text(text) = &mut node.content else { return };
        let is_used = Cell::new(false);
        match fill(text, &|name| environment(name).inspect(|_| is_used.set(true))) {
            Ok(filled) => *text = filled,
            Err(reason) => findings.reject(path, reason),
        }
        if is_used.get() {
            from_environment.insert(path.to_owned(), text.clone());
        }
    });
    from_environment
}

pub(crate) fn fill(text: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        // `$${` is a plain `${`.
        if let Some(before) = before.strip_suffix('$') {
            filled += before;
            filled += "${";
            rest = after;
            continue;
        }
        let (variable, after) = after.split_once('}').ok_or(MALFORMED)?;
        filled += before;
        filled += &value_of(variable, environment)?;
        rest = after;
    }
    Ok(filled + rest)
}

/// `variable` is what stands between the braces.
fn value_of(variable: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let (name, default) = match variable.split_once(":-") {
        Some((name, default)) => (name.trim(), Some(default)),
        None => (variable.trim(), None),
    };
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(MALFORMED.into());
    }
    match (environment(name), default) {
        // As in a shell, the default also stands in for an empty value.
        (Some(value), Some(default)) if value.is_empty() => Ok(default.into()),
        (Some(value), _) => Ok(value),
        (None, Some(default)) => Ok(default.into()),
        (None, None) => Err(format!("the environment variable {name} is not set")),
    }
}
