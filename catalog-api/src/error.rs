//! How a request fails: the status and the one sentence that its sender gets.

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use connector_core::{Error, ErrorKind, connection::ConnectionError};
use serde::Serialize;
use utoipa::ToSchema;

/// A status, and a sentence that is safe to show. It is sent as `{"error": "..."}`.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
    challenge: Option<HeaderValue>,
}

/// The body of every error.
#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub(crate) struct ErrorBody {
    /// What went wrong. For bad input it begins with the field.
    error: String,
}

impl ApiError {
    /// An error with this status.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            challenge: None,
        }
    }

    /// A 401 whose `WWW-Authenticate` header is `challenge`.
    pub fn unauthorized(message: impl Into<String>, challenge: HeaderValue) -> Self {
        Self {
            challenge: Some(challenge),
            ..Self::new(StatusCode::UNAUTHORIZED, message)
        }
    }

    /// A 400 that names the field.
    pub fn invalid(field: &str, problem: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{field}: {problem}"))
    }

    pub(crate) fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

/// A fault of the store or of ours. The cause goes to the log alone.
impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        tracing::error!(cause = error.detail(), "an API request failed");
        match error.kind() {
            ErrorKind::Unavailable => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the store is unavailable; try again later",
            ),
            _ => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the request failed; the operator's log says why",
            ),
        }
    }
}

impl From<ConnectionError> for ApiError {
    fn from(error: ConnectionError) -> Self {
        let status = match &error {
            ConnectionError::Invalid(_) => StatusCode::BAD_REQUEST,
            ConnectionError::NotFound(_) => StatusCode::NOT_FOUND,
            ConnectionError::Conflict(_) => StatusCode::CONFLICT,
            ConnectionError::Overtaken => StatusCode::PRECONDITION_FAILED,
            ConnectionError::Upstream(_) => StatusCode::BAD_GATEWAY,
            ConnectionError::Unavailable(fault) => {
                tracing::error!(cause = fault.detail(), "an API request failed");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut headers = HeaderMap::new();
        if let Some(challenge) = self.challenge {
            headers.insert(header::WWW_AUTHENTICATE, challenge);
        }
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        (self.status, headers, Json(ErrorBody { error: self.message })).into_response()
    }
}

/// The handler for an unknown route. Make it an app's fallback to give its other paths the same answer.
pub async fn not_found() -> ApiError {
    ApiError::missing("route")
}

/// Keeps every answer out of caches, and puts the errors that axum makes itself into this API's format.
pub(crate) async fn uniform(mut response: Response) -> Response {
    let status = response.status();
    let is_json = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "application/json");
    if status.as_u16() >= 400 && !is_json {
        let mut headers = std::mem::take(response.headers_mut());
        headers.remove(header::CONTENT_TYPE);
        headers.remove(header::CONTENT_LENGTH);
        let reason = status.canonical_reason().unwrap_or("error").to_lowercase();
        response = (headers, ApiError::new(status, reason)).into_response();
    }
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
