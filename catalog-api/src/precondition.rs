//! Reads `If-Match` and `If-None-Match`, with which a write says what it expects to find.

use axum::{
    extract::FromRequestParts,
    http::{
        HeaderMap, HeaderName,
        header::{ETAG, IF_MATCH, IF_NONE_MATCH},
        request::Parts,
    },
};

use crate::ApiError;

/// What must be stored for a write to go ahead.
pub(crate) enum Precondition {
    None,
    /// Nothing, from `If-None-Match: *`.
    Absent,
    /// What has this `ETag`, which is given without its quotes.
    Version(String),
}

impl Precondition {
    /// The version that is expected, for an operation that takes only `If-Match`.
    pub(crate) fn version(self) -> Result<Option<String>, ApiError> {
        match self {
            Self::None => Ok(None),
            Self::Version(version) => Ok(Some(version)),
            Self::Absent => Err(ApiError::invalid("If-None-Match", "this operation takes If-Match")),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Precondition {
    type Rejection = ApiError;

    /// A header that cannot be honoured is refused, since passing over it would overwrite what it was to protect.
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match (
            values(&parts.headers, IF_MATCH).as_slice(),
            values(&parts.headers, IF_NONE_MATCH).as_slice(),
        ) {
            ([], []) => Ok(Self::None),
            ([], ["*"]) => Ok(Self::Absent),
            ([tag], []) if let Some(version) = unquoted(tag) => Ok(Self::Version(version.into())),
            (_, []) => Err(ApiError::invalid("If-Match", "must be one ETag, with its quotes")),
            _ => Err(ApiError::invalid(
                "If-None-Match",
                "must be *, and does not go with If-Match",
            )),
        }
    }
}

fn values(headers: &HeaderMap, name: HeaderName) -> Vec<&str> {
    let values = headers.get_all(name).into_iter();
    values.map(|value| value.to_str().unwrap_or_default()).collect()
}

fn unquoted(tag: &str) -> Option<&str> {
    let version = tag.strip_prefix('"')?.strip_suffix('"')?;
    (!version.contains('"')).then_some(version)
}

/// The header that gives a version to send back as `If-Match`.
pub(crate) fn etag(version: impl std::fmt::Display) -> [(HeaderName, String); 1] {
    [(ETAG, format!("\"{version}\""))]
}
