//! What keeps other sites out, and the page to itself.

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

/// With no Trusted Types policy, no string can become markup or script.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(super) async fn same_origin(State(port): State<u16>, request: Request, next: Next) -> Response {
    let mut response = if is_ours(&request, port) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, format!("Only the page at http://127.0.0.1:{port}/ may ask this.")).into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_ours(request: &Request, port: u16) -> bool {
    // A site that has pointed its own name at loopback is its own origin, so only the name gives it away.
    let is_here = |host: &&str| {
        let (name, given) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && given.parse() == Ok(port)
    };
    let Some(host) = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).filter(is_here) else {
        return false;
    };
    match request.headers().get(header::ORIGIN) {
        Some(origin) => *origin == format!("http://{host}"),
        // Browsers name the origin of all else. A GET yields only the page's files, which hold no data.
        None => matches!(*request.method(), Method::GET | Method::HEAD),
    }
}
