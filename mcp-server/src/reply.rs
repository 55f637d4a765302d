//! What is sent back for a message. rmcp's types write it.

use http::StatusCode;
use rmcp::model::{ErrorData, JsonRpcError, JsonRpcResponse, JsonRpcVersion2_0, RequestId};
use serde::Serialize;

use crate::{escape::escape, memory::TOO_MUCH_MEMORY};

pub(crate) struct Reply {
    /// The status that goes with it over HTTP.
    pub(crate) status: StatusCode,
    /// JSON, or nothing for a message that has no answer.
    pub(crate) body: Vec<u8>,
}

impl Reply {
    /// For a message that has no answer.
    pub(crate) fn accepted() -> Self {
        Self {
            status: StatusCode::ACCEPTED,
            body: Vec::new(),
        }
    }

    /// `size` is about how long the result is, so that its bytes need not be moved while they are written.
    pub(crate) fn result(id: &RequestId, result: impl Serialize, size: usize) -> Self {
        let response = JsonRpcResponse {
            jsonrpc: JsonRpcVersion2_0,
            id: id.clone(),
            result,
        };
        Self::of(StatusCode::OK, &response, size)
    }

    /// Puts `text` into the result's first block of text, which was left empty for it. That is [faster](crate::escape) than
    /// to have it written with the rest.
    pub(crate) fn with_text(mut self, text: &str) -> Self {
        // Within a string, such as a client's id, each quote has a backslash before it. So this can only be the block's own key.
        const OPENING: &[u8] = br#""text":""#;
        let mut starts = self.body.windows(OPENING.len());
        if let Some(start) = starts.position(|bytes| bytes == OPENING) {
            let closing = self.body.split_off(start + OPENING.len());
            escape(&mut self.body, text);
            self.body.extend_from_slice(&closing);
        }
        self
    }

    /// One reply for all the messages of a batch.
    pub(crate) fn batch(replies: Vec<Self>) -> Self {
        let bodies = replies
            .iter()
            .filter_map(|reply| serde_json::from_slice(&reply.body).ok());
        let answers: Vec<&serde_json::value::RawValue> = bodies.collect();
        if answers.is_empty() {
            return Self::accepted();
        }
        let size = replies.iter().map(|reply| reply.body.len() + 1).sum();
        Self::of(StatusCode::OK, &answers, size)
    }

    fn of(status: StatusCode, message: &impl Serialize, size: usize) -> Self {
        let mut body = Vec::with_capacity(size + 256);
        // Writing these types to memory cannot fail.
        let _ = serde_json::to_writer(&mut body, message);
        Self { status, body }
    }
}

/// A JSON-RPC error, and the HTTP status that goes with it.
pub(crate) struct Fault {
    status: StatusCode,
    error: ErrorData,
}

impl Fault {
    pub(crate) fn new(status: StatusCode, error: ErrorData) -> Self {
        Self { status, error }
    }

    /// The message breaks the protocol.
    pub(crate) fn bad_request(error: ErrorData) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    /// The message is no valid JSON-RPC request.
    pub(crate) fn invalid_request(message: &'static str) -> Self {
        Self::bad_request(ErrorData::invalid_request(message, None))
    }

    /// The message is sound, and what it asks for cannot be done.
    pub(crate) fn refusal(error: ErrorData) -> Self {
        Self::new(StatusCode::OK, error)
    }

    pub(crate) fn too_much_memory() -> Self {
        Self::refusal(ErrorData::internal_error(
            format!("rate_limited: {TOO_MUCH_MEMORY}."),
            None,
        ))
    }

    pub(crate) fn reply(self, id: Option<RequestId>) -> Reply {
        Reply::of(self.status, &JsonRpcError::new(id, self.error), 0)
    }
}
