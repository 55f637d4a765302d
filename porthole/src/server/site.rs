//! Which request goes where. This is where a request's token becomes the caller of an MCP call.

use std::sync::{Arc, OnceLock};

use axum::{
    Json, Router,
    body::{Body, HttpBody, to_bytes},
    response::{IntoResponse, Response},
    routing::get,
};
use catalog_api::ApiError;
use connector_core::{Caller, Error};
use http::{
    HeaderName, HeaderValue, Method, Request, StatusCode,
    header::{CACHE_CONTROL, HOST},
};
use mcp_server::{McpServer, RequestId, TOO_MUCH_MEMORY};
use tower_service::Service;
use tracing::{Instrument, Span};
use url::Url;
use utoipa::openapi::{OpenApi, Server};

use super::{
    console,
    cors::AllowedOrigin,
    handler::Handler,
    hosts::{check_host, check_origin},
    inspect,
    metadata::resource_metadata,
};
use crate::{app::App, auth::Tokens};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The OpenAPI document of the REST API.
pub(crate) fn spec() -> OpenApi {
    catalog_api::spec_with(inspect::operations().into_openapi())
}

/// The same for this server. Without `servers`, a client would look for the paths at the root of the host.
fn spec_at(public_url: &Url) -> OpenApi {
    let mut spec = spec();
    if public_url.path() != "/" {
        spec.servers = Some(vec![Server::new(public_url.as_str().trim_end_matches('/'))]);
    }
    spec
}

pub(crate) struct Site {
    app: Arc<App>,
    mcp: McpServer,
    tokens: Arc<Tokens>,
    /// All routes but MCP and the health checks. It is built on first use, to keep it out of start-up.
    router: OnceLock<Router>,
}

impl Handler for Site {
    async fn handle(&self, request: Request<Body>) -> Response {
        let request_id = RequestId::random();
        let origin = self.allowed_origin(&request);
        let routed = self.route(request, &request_id, origin.as_ref()).await;
        let mut response = routed.unwrap_or_else(IntoResponse::into_response);
        let headers = response.headers_mut();
        if let Some(origin) = origin {
            origin.share(headers);
        }
        if let Ok(request_id) = HeaderValue::try_from(request_id.0) {
            headers.insert(REQUEST_ID, request_id);
        }
        headers
            .entry(CACHE_CONTROL)
            .or_insert(HeaderValue::from_static("no-store"));
        response
    }
}

impl Site {
    pub(crate) fn new(app: Arc<App>, tokens: Tokens) -> Self {
        Self {
            // Origins are checked here for all routes, against the config that is in force.
            mcp: app.mcp.clone().with_origins_unchecked(),
            app,
            tokens: Arc::new(tokens),
            router: OnceLock::new(),
        }
    }

    fn allowed_origin(&self, request: &Request<Body>) -> Option<AllowedOrigin> {
        // No other site may read a consent page, which is for the user's eyes.
        if is_consent_page(request) {
            return None;
        }
        AllowedOrigin::of(&self.app.loaded.load().config, request.headers())
    }

    async fn route(
        &self,
        mut request: Request<Body>,
        request_id: &RequestId,
        origin: Option<&AllowedOrigin>,
    ) -> Result<Response, ApiError> {
        if let Some(answer) = origin.and_then(|origin| origin.preflight(&request)) {
            return Ok(answer);
        }
        match request.uri().path() {
            "/healthz" => return Ok("ok\n".into_response()),
            "/readyz" => return self.readiness().map(|()| "ok\n".into_response()),
            _ => self.admit(&mut request)?,
        }
        if matches!(request.uri().path(), "/mcp" | "/mcp/") {
            let caller = self.tokens.caller(request.headers()).await;
            let caller = caller.map_err(|refusal| span(request_id).in_scope(|| self.tokens.refuse(&refusal)))?;
            request.extensions_mut().insert(caller.clone());
            request.extensions_mut().insert(request_id.clone());
            let mut response = self.mcp.answer(request).await.map(Body::new);
            response.extensions_mut().insert(caller);
            return Ok(response);
        }
        // A router that we are mounted in leaves its own path and parameters here, and ours would be mixed up with them.
        request.extensions_mut().clear();
        request.extensions_mut().insert(request_id.clone());
        let only_reads = request.method() == Method::GET;
        let mut router = self.router.get_or_init(|| self.new_router()).clone();
        let Ok(response) = router.call(request).instrument(span(request_id)).await;
        // The answer to a write is small, and must not be taken back once the write is done.
        if only_reads {
            self.count_until_sent(response).await
        } else {
            Ok(response)
        }
    }

    fn admit(&self, request: &mut Request<Body>) -> Result<(), ApiError> {
        // Mounted in an app that speaks HTTP/2, we get the host in the URI instead of a header.
        if !request.headers().contains_key(HOST)
            && let Some(authority) = request.uri().authority()
            && let Ok(host) = HeaderValue::from_str(authority.as_str())
        {
            request.headers_mut().insert(HOST, host);
        }
        let config = &self.app.loaded.load().config;
        check_host(config, &self.app.public_url, request.headers())?;
        // A consent page's own form may be sent with `Origin: null`, and is guarded by its cookie.
        if !is_consent_page(request) {
            check_origin(config, &self.app.public_url, request.headers())?;
        }
        Ok(())
    }

    /// Counts an answer of the API among its tenant's messages.
    async fn count_until_sent(&self, response: Response) -> Result<Response, ApiError> {
        let is_in_memory = response.size_hint().exact().is_some();
        let caller = match response.extensions().get::<Caller>() {
            Some(caller) if is_in_memory => caller.clone(),
            _ => return Ok(response),
        };
        let (head, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
        match self.mcp.count_until_sent(caller.tenant(), body) {
            Some(body) => Ok(Response::from_parts(head, body.into())),
            None => Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, TOO_MUCH_MEMORY)),
        }
    }

    fn new_router(&self) -> Router {
        let api = self
            .app
            .catalog
            .api(self.tokens.revocations.clone(), self.tokens.clone());
        let app = self.app.clone();
        let metadata = get(async move || Json(resource_metadata(&app.loaded.load().config, &app.resource())));
        let public_url = self.app.public_url.clone();
        api.router_with(inspect::operations().with_state(self.app.clone()))
            .merge(self.app.catalog.connections.router())
            .merge(console::router())
            .route("/openapi.json", get(async move || Json(spec_at(&public_url))))
            .route("/.well-known/oauth-protected-resource", metadata.clone())
            .route("/.well-known/oauth-protected-resource/mcp", metadata)
            .fallback(catalog_api::not_found)
    }

    fn readiness(&self) -> Result<(), ApiError> {
        let not_ready = |reason| Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, reason));
        if self.app.loaded.load().is_starting() {
            return not_ready("a source has not been tried yet");
        }
        if !self.tokens.revocations.is_loaded() {
            return not_ready("revocations have not been loaded yet");
        }
        if !self.app.observer.is_ready() {
            return not_ready("audit records cannot be written");
        }
        Ok(())
    }
}

fn is_consent_page(request: &Request<Body>) -> bool {
    request.uri().path().starts_with("/oauth/")
}

/// Puts the request's id on each line that is logged within it.
fn span(request_id: &RequestId) -> Span {
    tracing::error_span!("request", request_id = request_id.0)
}
