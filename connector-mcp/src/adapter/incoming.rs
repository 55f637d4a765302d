//! The envelope of a message from a server. What is inside stays text.

use std::borrow::Cow;

use rmcp::model::RequestId;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::failure::{Answer, Failure, RpcError, parse};

/// An id is echoed in our reply, so its length bounds what a server that never reads can make us queue.
const MAX_ID_BYTES: usize = 1024;

pub(super) enum Incoming {
    /// An error may have no id, if the server could not read ours.
    Answer {
        id: Option<RequestId>,
        answer: Answer,
    },
    Request {
        id: RequestId,
        method: String,
    },
    Notification {
        method: String,
    },
}

/// Servers leave out `jsonrpc` and add members of their own, so this asks for nothing that it does not need.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

impl Incoming {
    pub(super) fn parse(json: &[u8]) -> Result<Self, Failure> {
        let json = without_lone_surrogates(json);
        let envelope: Envelope<'_> = parse(&json)?;
        let short_id = envelope.id.filter(|id| id.get().len() <= MAX_ID_BYTES);
        let id: Option<RequestId> = short_id.and_then(|id| serde_json::from_str(id.get()).ok());
        if let Some(method) = envelope.method {
            return Ok(match id {
                Some(id) => Self::Request { id, method },
                None => Self::Notification { method },
            });
        }
        let answer = match (envelope.error, envelope.result) {
            (Some(error), _) => Err(Failure::Rpc(error)),
            (None, Some(result)) => Ok(result),
            (None, None) => Err(Failure::unusable("the server's answer has no result")),
        };
        Ok(Self::Answer {
            id: id.map(as_number),
            answer,
        })
    }
}

/// Our ids are numbers, and some servers give them back as strings.
fn as_number(id: RequestId) -> RequestId {
    match &id {
        RequestId::String(text) => text.parse().map_or(id, RequestId::Number),
        RequestId::Number(_) => id,
    }
}

/// Replaces each escape of half a surrogate pair by that of U+FFFD.
///
/// JavaScript writes one whenever it cuts a string in the middle of an emoji. That is valid JSON, but no Rust string
/// can hold it, and serde would refuse the whole answer.
fn without_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    const ESCAPE: usize = r"\ud83d".len();
    let unit_at = |start: usize| {
        let digits = json.get(start..start + ESCAPE)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    // Most answers have no such escape at all, and a search for one is far faster than the walk below.
    if str::from_utf8(json).is_ok_and(|text| !text.contains(r"\u")) {
        return mended;
    }
    let mut position = 0;
    while position < json.len() {
        if json[position] != b'\\' {
            position += 1;
            continue;
        }
        position += match unit_at(position) {
            Some(0xD800..=0xDBFF) if matches!(unit_at(position + ESCAPE), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut()[position..position + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
            // The escaped character is skipped, since it may be another backslash.
            _ => 2,
        };
    }
    mended
}
