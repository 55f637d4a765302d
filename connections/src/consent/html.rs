//! Builds the HTML of the consent pages. Text gets into a page only by being escaped.

use axum::response::{Html, IntoResponse, Response};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{
    HeaderName, StatusCode,
    header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
    },
};
use sha2::{Digest, Sha256};
use url::Url;

const STYLE: &str = ":root{color-scheme:light dark}\
    body{font:1rem/1.5 system-ui,sans-serif;max-width:34rem;margin:4rem auto;padding:0 1rem;overflow-wrap:anywhere}\
    dt{font-weight:600;margin-top:.75rem}dd{margin:0}code{user-select:all}button{font:inherit;padding:.5rem 1.5rem}";

/// These URLs and pages hold secrets, so browsers are told not to cache, frame or pass them on.
const PRIVATE: [(HeaderName, &str); 4] = [
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (X_FRAME_OPTIONS, "DENY"),
];

pub(super) struct Page {
    status: StatusCode,
    html: String,
    form_action: &'static str,
}

/// One entry in a page's list of facts.
pub(super) struct Fact {
    pub(super) name: &'static str,
    pub(super) values: Vec<String>,
}

impl Fact {
    pub(super) fn new(name: &'static str, value: &str) -> Self {
        Self {
            name,
            values: vec![value.to_owned()],
        }
    }
}

/// Where the redirects that follow a button may lead.
///
/// Chromium holds every redirect that follows a form to `form-action`, and a provider may send the browser through any
/// number of sign-in hosts. So the policy can name schemes, but no hosts.
pub(super) enum FormTargets {
    Https,
    HttpsAndHttp,
}

impl Page {
    pub(super) fn new(status: StatusCode, title: &str) -> Self {
        let title = escape(title);
        let html = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta name=\"robots\" content=\"noindex\">\n\
             <title>{title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>\n"
        );
        Self {
            status,
            html,
            form_action: "'none'",
        }
    }

    pub(super) fn with_text(mut self, text: &str) -> Self {
        self.add_line(&format!("<p>{}</p>", escape(text)));
        self
    }

    pub(super) fn with_code(mut self, code: &str) -> Self {
        self.add_line(&format!("<p><code>{}</code></p>", escape(code)));
        self
    }

    pub(super) fn with_facts(mut self, facts: &[Fact]) -> Self {
        self.add_line("<dl>");
        for fact in facts {
            self.add_line(&format!("<dt>{}</dt>", fact.name));
            for value in &fact.values {
                self.add_line(&format!("<dd>{}</dd>", escape(value)));
            }
        }
        self.add_line("</dl>");
        self
    }

    /// Adds Continue, which posts to the page's own URL, and Cancel, which posts there with the query `cancel`.
    pub(super) fn with_buttons(mut self, targets: FormTargets) -> Self {
        self.form_action = match targets {
            FormTargets::Https => "https:",
            FormTargets::HttpsAndHttp => "https: http:",
        };
        self.add_line(
            "<form method=\"post\"><button type=\"submit\">Continue</button> \
             <button type=\"submit\" formaction=\"?cancel\">Cancel</button></form>",
        );
        self
    }

    fn add_line(&mut self, html: &str) {
        self.html.push_str(html);
        self.html.push('\n');
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; frame-ancestors 'none'; form-action {}",
            STANDARD.encode(Sha256::digest(STYLE)),
            self.form_action
        );
        let policy = [(CONTENT_SECURITY_POLICY, policy)];
        (self.status, PRIVATE, policy, Html(self.html)).into_response()
    }
}

pub(super) fn redirect(to: &Url) -> Response {
    (StatusCode::SEE_OTHER, PRIVATE, [(LOCATION, to.as_str())]).into_response()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
