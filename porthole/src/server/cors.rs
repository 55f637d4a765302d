//! Lets the pages of `allowed_origins` send requests and read the answers.
//!
//! Credentials are never allowed, so a browser adds no cookie of its own, and a page can do only what its token may.

use axum::response::{IntoResponse, Response};
use http::{
    HeaderMap, HeaderValue, Method, Request, StatusCode,
    header::{
        ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
        ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
        ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
    },
};

use crate::config::Config;

const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE");
/// An MCP client finds out from `WWW-Authenticate` where to sign in.
const EXPOSED: HeaderValue = HeaderValue::from_static("WWW-Authenticate, Retry-After, X-Request-Id, ETag");
/// In seconds. It can be long, since the origin is checked again on each request.
const MAX_AGE: HeaderValue = HeaderValue::from_static("7200");

/// The origin of a request, if it is one of `allowed_origins`.
pub(super) struct AllowedOrigin(HeaderValue);

impl AllowedOrigin {
    pub(super) fn of(config: &Config, headers: &HeaderMap) -> Option<Self> {
        let origin = headers.get(ORIGIN)?;
        let mut allowed = config.allowed_origins.iter();
        allowed
            .any(|allowed| origin == allowed.as_str())
            .then(|| Self(origin.clone()))
    }

    /// The answer, if the request is a browser's preflight. That never has a token.
    pub(super) fn preflight<B>(&self, request: &Request<B>) -> Option<Response> {
        if request.method() != Method::OPTIONS || !request.headers().contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
            return None;
        }
        let mut headers = HeaderMap::new();
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, METHODS);
        headers.insert(ACCESS_CONTROL_MAX_AGE, MAX_AGE);
        // No list could name all of MCP's `Mcp-Param-*` headers, and `*` does not cover `Authorization`.
        for asked in request.headers().get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.append(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
        }
        Some((StatusCode::NO_CONTENT, headers).into_response())
    }

    /// Lets the page read the answer that has these headers.
    pub(super) fn share(self, headers: &mut HeaderMap) {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, self.0);
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, EXPOSED);
        headers.append(VARY, ORIGIN.into());
    }
}
