//! Writes a long text as the inside of a JSON string.
//!
//! A tool's text is mostly JSON itself, with a quote in every few bytes. serde_json stops at each of them to copy what came
//! before, which was the largest single cost of a call. Here every byte takes the same few steps, without a branch.

use std::{array, sync::LazyLock};

/// The longest escape is `\u0000`, so the spelling of this many bytes is shorter than 256.
const CHUNK: usize = 42;

/// How one byte is written.
#[derive(Clone, Copy)]
struct Spelling {
    /// Filled up with zeros, since a copy of eight bytes is a single instruction.
    bytes: [u8; 8],
    length: u8,
}

static SPELLINGS: LazyLock<[Spelling; 256]> = LazyLock::new(|| array::from_fn(|byte| Spelling::of(byte as u8)));

impl Spelling {
    fn of(byte: u8) -> Self {
        let quoted = serde_json::Value::from(char::from(byte).to_string()).to_string();
        // Any other byte is part of a longer character, and none of those is escaped.
        let spelled = if byte.is_ascii() {
            &quoted.as_bytes()[1..quoted.len() - 1]
        } else {
            &[byte]
        };
        let mut bytes = [0; 8];
        bytes[..spelled.len()].copy_from_slice(spelled);
        Self {
            bytes,
            length: spelled.len() as u8,
        }
    }
}

/// Writes the same bytes as serde_json does between the quotes.
pub(crate) fn escape(out: &mut Vec<u8>, text: &str) {
    let spellings = &*SPELLINGS;
    // Eight bytes fit after any place that a `u8` can name, so the compiler checks no bounds in the loop.
    let mut spelled = [0; 256 + 8];
    for chunk in text.as_bytes().chunks(CHUNK) {
        let mut length: u8 = 0;
        for &byte in chunk {
            let spelling = &spellings[usize::from(byte)];
            spelled[usize::from(length)..][..8].copy_from_slice(&spelling.bytes);
            length += spelling.length;
        }
        out.extend_from_slice(&spelled[..usize::from(length)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_escaped_as_serde_json_does_it() {
        let alphabet: Vec<char> = ('\0'..='\u{ff}').chain(['\u{2028}', '\u{ffff}', '😀']).collect();
        let mixed = (0..alphabet.len()).map(|start| alphabet[start..].iter().collect());
        let repeated = alphabet
            .iter()
            .map(|character| character.to_string().repeat(2 * CHUNK + 1));
        for text in mixed.chain(repeated).chain([String::new()]) {
            let mut ours = vec![b'"'];
            escape(&mut ours, &text);
            ours.push(b'"');
            assert_eq!(String::from_utf8(ours).unwrap(), serde_json::to_string(&text).unwrap());
        }
    }
}
