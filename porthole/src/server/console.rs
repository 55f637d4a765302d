//! The console's static files. They hold no data and need no token: the page gets everything through the API.

use axum::{
    Router,
    response::{IntoResponse, Redirect},
    routing::{MethodRouter, get},
};
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};

/// Nothing inline, nothing from elsewhere, no framing, and no way for a script to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

/// Adds a route for each of these files in the `console` folder.
macro_rules! with_files {
    ($router:expr, $media_type:literal, $($name:literal),+) => {
        $router$(.route(
            concat!("/console/", $name),
            file($media_type, include_str!(concat!("../../console/", $name))),
        ))+
    };
}

/// Every link is relative, so the console also works under a proxy's path prefix.
pub(super) fn router() -> Router {
    let router = Router::new()
        .route(
            "/console",
            file("text/html; charset=utf-8", include_str!("../../console/index.html")),
        )
        .route("/console/", get(async || Redirect::temporary("../console")));
    let router = with_files!(router, "image/svg+xml", "icon.svg");
    let router = with_files!(
        router,
        "text/css; charset=utf-8",
        "styles/base.css",
        "styles/catalog.css",
        "styles/explore.css",
        "styles/frame.css",
        "styles/tables.css",
        "styles/tools.css"
    );
    with_files!(
        router,
        "text/javascript; charset=utf-8",
        "frame.js",
        "main.js",
        "parts/answer.js",
        "parts/chart.js",
        "parts/dom.js",
        "parts/fields.js",
        "parts/json.js",
        "parts/runner.js",
        "parts/widgets.js",
        "screens/calls.js",
        "screens/catalog/approvals.js",
        "screens/catalog/choices.js",
        "screens/catalog/connect.js",
        "screens/catalog/connections.js",
        "screens/catalog/connector.js",
        "screens/catalog/consent.js",
        "screens/catalog/custom.js",
        "screens/catalog/difference.js",
        "screens/catalog/model.js",
        "screens/catalog/search.js",
        "screens/explore/copy.js",
        "screens/explore/form.js",
        "screens/explore/offer.js",
        "screens/explore/question.js",
        "screens/explore/screen.js",
        "screens/tables/detail.js",
        "screens/tables/diagram.js",
        "screens/tables/layout.js",
        "screens/tables/model.js",
        "screens/tables/screen.js",
        "screens/tokens.js",
        "screens/tools/arguments.js",
        "screens/tools/screen.js",
        "state/api.js",
        "state/notices.js",
        "state/resources.js",
        "state/runs.js",
        "state/sessions.js",
        "state/store.js",
        "state/token.js",
        "vendor/preact.js"
    )
}

fn file(media_type: &'static str, text: &'static str) -> MethodRouter {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A consent comes back with its code in the query.
        (REFERRER_POLICY, "no-referrer"),
    ];
    get(async move || (headers, text).into_response())
}
