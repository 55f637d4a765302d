//! Answers one message of a client's, whichever way it came.
//!
//! This is the loop that stands in for rmcp's own service, which starts a session and several tasks for each request.
//! ARCHITECTURE.md has what that would cost.

use connector_core::{Caller, ErrorKind, Toolbox, Trace};
use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};
use rmcp::model::{
    CacheScope, CallToolRequestMethod, CallToolResult, CancelledNotificationMethod, ConstString, ContentBlock,
    DiscoverRequestMethod, DiscoverResult, EmptyResult, ErrorCode, ErrorData, Implementation, InitializeResult,
    InitializeResultMethod, ListToolsRequestMethod, MetaObject, PingRequestMethod, RequestId, ResultType,
    ServerCapabilities, ToolsCapability,
};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use crate::{
    instructions::Instructions,
    memory::Room,
    message::{Message, Params, request_id},
    reply::{Fault, Reply},
    revision::{self, Era},
    running::RunningCalls,
};

const MAX_BATCH: usize = 32;
/// The keys of a result's `_meta`.
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
const REQUEST_ID: &str = "porthole/requestId";

/// One message, and who sent it.
pub(crate) struct Exchange<'a> {
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) server_info: &'a Implementation,
    pub(crate) instructions: &'a Instructions,
    pub(crate) running: &'a RunningCalls,
    pub(crate) caller: &'a Caller,
    /// The request's headers, if it came over HTTP.
    pub(crate) headers: Option<&'a HeaderMap>,
    /// The id in the audit record. It is ours, and not the id in the message.
    pub(crate) request_id: &'a str,
    /// Where each answer is counted as it is made.
    pub(crate) room: &'a Room,
}

/// rmcp's `ListToolsResult`, but with each tool as the JSON that it keeps ready. As trees, the schemas of a tenant's
/// connections could take hundreds of megabytes for one listing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolList<'a> {
    tools: Vec<&'a RawValue>,
    #[serde(flatten)]
    modern: Option<ModernList>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModernList {
    result_type: ResultType,
    ttl_ms: u64,
    cache_scope: CacheScope,
    #[serde(rename = "_meta")]
    meta: MetaObject,
}

impl Exchange<'_> {
    pub(crate) async fn answer(&self, bytes: &[u8]) -> Reply {
        if !bytes.trim_ascii_start().starts_with(b"[") {
            return self.answer_one(bytes).await;
        }
        let batch: Vec<&RawValue> = serde_json::from_slice(bytes).unwrap_or_default();
        if batch.is_empty() || !revision::allows_batches(self.headers) {
            return Fault::invalid_request("Send one JSON-RPC message at a time.").reply(None);
        }
        if batch.len() > MAX_BATCH {
            return Fault::invalid_request("A batch has at most 32 messages.").reply(None);
        }
        let replies = batch
            .iter()
            .map(|message| Box::pin(self.answer_one(message.get().as_bytes())));
        Reply::batch(join_all(replies).await)
    }

    async fn answer_one(&self, bytes: &[u8]) -> Reply {
        match Message::parse(bytes) {
            Ok(Message::Request { id, method, params }) => match self.request(&id, &method, params).await {
                Ok(reply) if self.room.try_grow(reply.body.len()) => reply,
                Ok(_) => Fault::too_much_memory().reply(Some(id)),
                Err(fault) => fault.reply(Some(id)),
            },
            Ok(Message::Notification { method, params }) if method == CancelledNotificationMethod::VALUE => {
                let cancelled = Params::parse(params)
                    .ok()
                    .and_then(|params| request_id(params.request_id?));
                if let Some(id) = cancelled {
                    self.running.cancel(self.caller, id);
                }
                Reply::accepted()
            }
            Ok(Message::Notification { .. } | Message::Response) => Reply::accepted(),
            Err(fault) => fault.reply(None),
        }
    }

    async fn request(&self, id: &RequestId, method: &str, params: Option<&RawValue>) -> Result<Reply, Fault> {
        let params = Params::parse(params)?;
        let era = revision::era_of(method, &params, self.headers)?;
        let no_such_method = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "No such method.", None);
        match (method, era) {
            (CallToolRequestMethod::VALUE, _) => self.call(id, params, era).await,
            (ListToolsRequestMethod::VALUE, _) => self.list(id, &params, era).await,
            (DiscoverRequestMethod::VALUE, Era::Modern) => {
                let mut result = DiscoverResult::new(revision::supported(), capabilities());
                result.instructions = self.instructions.get();
                Ok(Reply::result(id, result.with_server_info(self.server_info.clone()), 0))
            }
            (InitializeResultMethod::VALUE, Era::Legacy) => {
                let mut result = InitializeResult::new(capabilities())
                    .with_protocol_version(revision::agreed(params.protocol_version))
                    .with_server_info(self.server_info.clone());
                result.instructions = self.instructions.get();
                Ok(Reply::result(id, result, 0))
            }
            (PingRequestMethod::VALUE, Era::Legacy) => Ok(Reply::result(id, EmptyResult {}, 0)),
            (_, Era::Modern) => Err(Fault::new(StatusCode::NOT_FOUND, no_such_method())),
            // To an older client, a 404 would mean that its session has ended.
            (_, Era::Legacy) => Err(Fault::refusal(no_such_method())),
        }
    }

    async fn list(&self, id: &RequestId, params: &Params<'_>, era: Era) -> Result<Reply, Fault> {
        if params.cursor.as_ref().is_some_and(|cursor| !cursor.is_empty()) {
            let message = "The list has one page, and takes no cursor.";
            return Err(Fault::refusal(ErrorData::invalid_params(message, None)));
        }
        let tools = self.toolbox.list(self.caller).await;
        let tools = tools.map_err(|error| Fault::refusal(ErrorData::internal_error(error.to_string(), None)))?;
        let list = ToolList {
            tools: tools
                .iter()
                .filter_map(|tool| serde_json::from_str(tool.definition()).ok())
                .collect(),
            // The list differs by caller and can change at any time, so nobody may cache it.
            modern: (era == Era::Modern).then(|| ModernList {
                result_type: ResultType::COMPLETE,
                ttl_ms: 0,
                cache_scope: CacheScope::Private,
                meta: self.meta(era),
            }),
        };
        let size = list.tools.iter().map(|tool| tool.get().len() + 1).sum();
        Ok(Reply::result(id, list, size))
    }

    async fn call(&self, id: &RequestId, params: Params<'_>, era: Era) -> Result<Reply, Fault> {
        let invalid_params = |message: String| Fault::refusal(ErrorData::invalid_params(message, None));
        let name = params
            .name
            .ok_or_else(|| invalid_params("The tool's name is missing.".into()))?;
        let arguments = params.arguments.map_or("{}", RawValue::get);
        let in_header = || Some(self.headers?.get("traceparent")?.to_str().ok()?.to_owned());
        let trace = Trace {
            request_id: Some(self.request_id.into()),
            traceparent: params.meta.and_then(|meta| meta.traceparent).or_else(in_header),
        };
        let running = self.running.begin(self.caller, id);
        let outcome = self
            .toolbox
            .call_with(self.caller, &name, arguments.into(), &trace, running.cancelled())
            .await;

        let mut meta = self.meta(era);
        // The first block is left empty, and its text is put into the reply's bytes.
        let first = ContentBlock::text("");
        let (mut result, text) = match outcome {
            Ok(answer) => {
                let blocks = [Some(first), answer.note.map(ContentBlock::text)].into_iter().flatten();
                (CallToolResult::success(blocks.collect()), answer.text)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(invalid_params(error.to_string())),
            // A client wants no answer to a call that it cancelled. Only HTTP has to answer every request somehow.
            Err(error) if error.kind() == ErrorKind::Cancelled && self.headers.is_none() => {
                return Ok(Reply::accepted());
            }
            Err(error) => {
                meta.insert(REQUEST_ID.into(), self.request_id.into());
                (CallToolResult::error(vec![first]), error.to_string())
            }
        };
        if era == Era::Legacy {
            result.result_type = None;
        }
        if !meta.is_empty() {
            result.meta = Some(meta);
        }
        // Escapes make JSON rows about a third longer.
        let size = text.len() + text.len() / 3;
        Ok(Reply::result(id, result, size).with_text(&text))
    }

    /// Without a handshake, every result says who answered.
    fn meta(&self, era: Era) -> MetaObject {
        let mut meta = MetaObject::new();
        if era == Era::Modern {
            meta.insert(SERVER_INFO.into(), json!(self.server_info));
        }
        meta
    }
}

/// Tools, and nothing else.
fn capabilities() -> ServerCapabilities {
    let mut capabilities = ServerCapabilities::default();
    capabilities.tools = Some(ToolsCapability::default());
    capabilities
}
