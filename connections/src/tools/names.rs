//! The name under which an agent sees a connector's tool.

use connector_core::Tool;
use sha2::{Digest, Sha256};

pub(super) const SEPARATOR: &str = "__";
/// The longest name that every model API takes.
const MAX_NAME: usize = 64;
const MARK_DIGITS: usize = 12;

/// `<connector_id>__<name>` where that is a legal name that can be read only one way. Any other is cut to fit and
/// marked with a digest of both parts. It depends on nothing else, so approving one tool never renames another.
pub(super) fn exposed_as(connector_id: &str, name: &str) -> String {
    let plain = format!("{connector_id}{SEPARATOR}{name}");
    let splits_one_way = plain.find(SEPARATOR) == Some(connector_id.len());
    if Tool::is_name(&plain) && splits_one_way && !looks_marked(&plain) {
        return plain;
    }
    let legal = name.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '-',
        "_",
    );
    let stem = format!("{connector_id:.24}{SEPARATOR}{legal}");
    let room = MAX_NAME - "-".len() - MARK_DIGITS;
    format!("{stem:.room$}-{}", mark(connector_id, name))
}

fn mark(connector_id: &str, name: &str) -> String {
    // No connector id has a slash, so two different pairs never give the same text.
    let digest = Sha256::digest(format!("{connector_id}/{name}"));
    hex::encode(&digest[..MARK_DIGITS / 2])
}

/// A name that only looks marked is marked too, so that no server can claim the name of another's tool.
fn looks_marked(name: &str) -> bool {
    let Some((_, end)) = name.rsplit_once('-') else {
        return false;
    };
    end.len() == MARK_DIGITS && end.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn ordinary_names_stay_plain() {
        assert_eq!(exposed_as("linear", "list_issues"), "linear__list_issues");
        assert_eq!(exposed_as("custom_a", "_b__c-d"), "custom_a___b__c-d");
        assert_eq!(exposed_as("a", &"n".repeat(61)).len(), 64);
    }

    #[test]
    fn names_are_legal_and_never_shared() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut text = |parts: &[&str]| {
            (0..rng.usize(0..5))
                .map(|_| parts[rng.usize(..parts.len())])
                .collect::<String>()
        };
        let mut seen = HashMap::new();
        for _ in 0..20_000 {
            let id = format!("a{}", text(&["_", "b", "cccccccccccccc"]));
            let name = text(&["_", "b", ".", "é", "-", "dddddddddddddddddddddddddddddd"]);
            // A server may also name a tool after what another tool is exposed as.
            let copied = exposed_as(&id, &name).split_once(SEPARATOR).unwrap().1.to_owned();
            for name in [name, copied] {
                let exposed = exposed_as(&id, &name);
                assert!(Tool::is_name(&exposed) && exposed.contains(SEPARATOR), "{exposed}");
                assert_eq!(
                    *seen.entry(exposed).or_insert((id.clone(), name.clone())),
                    (id.clone(), name)
                );
            }
        }
    }
}
