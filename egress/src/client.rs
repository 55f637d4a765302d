//! The pooled HTTP client.

use std::{
    fmt, io,
    iter::successors,
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use async_compression::tokio::bufread::GzipDecoder;
use bytes::Bytes;
use connector_core::{
    Error, ErrorKind, async_trait,
    http::{Body, EndpointCheck, Transport},
};
use futures_util::TryStreamExt;
use http::{
    HeaderValue, Request, Response, Uri,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, USER_AGENT},
    uri::Scheme,
};
use http_body_util::{BodyDataStream, Full};
use hyper::body::{Body as _, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_util::io::{ReaderStream, StreamReader};
use url::Url;

use crate::{
    Dialer, Policy, Refusal, Resolver,
    dial::{Guard, System},
};

/// Under the 60 seconds after which common load balancers drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// A silent HTTP/2 connection would swallow every later request, so it is pinged while requests wait on it.
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// About what hyper takes over HTTP/1.1. Its default for HTTP/2 is 16 KB, at which one long `Link` header would fail a call.
const MAX_HTTP2_HEADER_BYTES: u32 = 400 * 1024;
const DEFAULT_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("porthole/", env!("CARGO_PKG_VERSION")));

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

type Pool = legacy::Client<HttpsConnector<Guard>, Full<Bytes>>;

/// An HTTP/1.1 and HTTP/2 client that keeps connections alive and holds every one to a [`Policy`].
pub struct Client {
    guard: Guard,
    extra_roots: RootCertStore,
    pools: Pools,
}

/// Each is made on first use, so that the system's certificates are not read at start-up, and never for plain HTTP.
#[derive(Default)]
struct Pools {
    plain: OnceLock<Result<Pool, rustls::Error>>,
    secure: OnceLock<Result<Pool, rustls::Error>>,
}

impl Client {
    /// A client that trusts the system's certificate authorities.
    pub fn new(policy: Policy) -> Self {
        let guard = Guard {
            policy: Arc::new(policy),
            resolver: Arc::new(System),
            dialer: Arc::new(System),
        };
        Self {
            guard,
            extra_roots: RootCertStore::empty(),
            pools: Pools::default(),
        }
    }

    /// Also trusts the certificate authorities in this PEM text.
    ///
    /// # Errors
    /// If it holds no certificate, or a damaged one.
    pub fn with_ca_pem(mut self, pem: &[u8]) -> Result<Self, InvalidCa> {
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let certificates = certificates.map_err(|_| InvalidCa)?;
        let (added, damaged) = self.extra_roots.add_parsable_certificates(certificates);
        if added == 0 || damaged > 0 {
            return Err(InvalidCa);
        }
        Ok(self.without_pool())
    }

    /// Replaces the system's resolver.
    pub fn with_resolver(mut self, resolver: impl Resolver) -> Self {
        self.guard.resolver = Arc::new(resolver);
        self.without_pool()
    }

    /// Replaces TCP.
    pub fn with_dialer(mut self, dialer: impl Dialer) -> Self {
        self.guard.dialer = Arc::new(dialer);
        self.without_pool()
    }

    /// A pool keeps the settings that it was made with, so a client that was already used needs a new one.
    fn without_pool(mut self) -> Self {
        self.pools = Pools::default();
        self
    }

    /// The stricter check for an endpoint that will be stored: it also has no query and no fragment, and resolves now
    /// to allowed addresses only. Nothing is dialled.
    ///
    /// # Errors
    /// With the first rule that it breaks.
    pub async fn check_endpoint(&self, endpoint: &str) -> Result<Url, Refusal> {
        // The parser would drop or reinterpret these, and the stored text would not be what was checked.
        if endpoint.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\') {
            return Err(Refusal::Malformed);
        }
        let url = Url::parse(endpoint).map_err(|_| Refusal::Malformed)?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(Refusal::QueryOrFragment);
        }
        self.guard.vet(&url).await?;
        Ok(url)
    }

    fn pool_for(&self, uri: &Uri) -> Result<&Pool, Error> {
        let pool = if uri.scheme() == Some(&Scheme::HTTP) {
            self.pools.plain.get_or_init(|| self.new_pool(RootCertStore::empty()))
        } else {
            self.pools.secure.get_or_init(|| self.new_pool(self.roots()))
        };
        pool.as_ref().map_err(Error::internal)
    }

    fn roots(&self) -> RootCertStore {
        let mut roots = SYSTEM_ROOTS.clone();
        roots.roots.extend_from_slice(&self.extra_roots.roots);
        roots
    }

    fn new_pool(&self, roots: RootCertStore) -> Result<Pool, rustls::Error> {
        let tls = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_all_versions();
        Ok(legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_INTERVAL * 2)
            .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES)
            .build(connector.wrap_connector(self.guard.clone())))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("policy", &self.guard.policy)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Transport for Client {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Body>, Error> {
        // This is the only rule that is checked for each request. The others depend on scheme, host and port alone, so
        // they are checked when a connection is made.
        let authority = request.uri().authority();
        if authority.is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(Error::unavailable(Refusal::Userinfo));
        }
        let headers = request.headers_mut();
        headers
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("gzip"));
        headers.entry(USER_AGENT).or_insert(DEFAULT_USER_AGENT);
        match self.pool_for(request.uri())?.request(request.map(Full::new)).await {
            Ok(response) => decode(response),
            Err(error) => Err(unavailable(&error)),
        }
    }
}

#[async_trait]
impl EndpointCheck for Client {
    async fn check(&self, url: &str) -> Result<(), Error> {
        self.check_endpoint(url).await.map_err(Error::unavailable)?;
        Ok(())
    }
}

/// The text given to [`Client::with_ca_pem`] holds no certificate, or a damaged one.
#[derive(Debug, thiserror::Error)]
#[error("it must hold one or more PEM certificates, each starting with -----BEGIN CERTIFICATE-----")]
pub struct InvalidCa;

/// Undoes the content encoding as the body is read.
fn decode(response: Response<Incoming>) -> Result<Response<Body>, Error> {
    let (mut head, body) = response.into_parts();
    let encoding = match head.headers.remove(CONTENT_ENCODING) {
        // An answer without a body, such as a 204, may still name an encoding.
        Some(name) if !body.is_end_stream() => name.as_bytes().to_ascii_lowercase(),
        _ => Vec::new(),
    };
    let chunks = BodyDataStream::new(body);
    let body = match encoding.as_slice() {
        b"" | b"identity" => Body::new(chunks.map_err(|error| unavailable(&error))),
        b"gzip" | b"x-gzip" => {
            head.headers.remove(CONTENT_LENGTH);
            let mut decoder = GzipDecoder::new(StreamReader::new(chunks.map_err(io::Error::other)));
            decoder.multiple_members(true);
            Body::new(ReaderStream::new(decoder).map_err(|error| unavailable(&error)))
        }
        _ => return Err(Error::from(ErrorKind::Upstream).with_cause("the body has an encoding other than gzip")),
    };
    Ok(Response::from_parts(head, body))
}

/// Gives the log the whole chain of causes, since hyper's own message says only that a request failed.
fn unavailable(error: &(dyn std::error::Error + 'static)) -> Error {
    let causes: Vec<String> = successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    Error::unavailable(causes.join(": "))
}
