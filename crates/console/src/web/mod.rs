//! The HTTP server: its routes, and what every request passes through.

mod api;
mod guard;
mod metrics;
mod pages;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Form, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use guard::Denial;
pub use guard::{Gate, TOKEN_VARIABLE};
use highwater_core::Stop;
use serde::Deserialize;
use serde_json::json;

use crate::{Console, Problem};

type Shared = State<Arc<Console>>;

/// Bounds the connections to the databases that requests can hold at once.
const REQUEST_THREADS: usize = 8;
/// How long requests get to finish after a signal.
const FAREWELL: Duration = Duration::from_secs(2);

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("../../assets/console.css")),
    ("/assets/console.js", "text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

pub fn serve(console: &Arc<Console>, listener: TcpListener, gate: Gate) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(REQUEST_THREADS).enable_all().build()?;
    let served = runtime.block_on(async {
        let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes(console, gate.into()));
        let server = tokio::spawn(server.into_future());
        while console.stop.check().is_ok() && !server.is_finished() {
            tokio::time::sleep(Stop::POLL).await;
        }
        Ok(())
    });
    runtime.shutdown_timeout(FAREWELL);
    served
}

fn routes(console: &Arc<Console>, gate: Arc<Gate>) -> Router {
    let router = Router::new()
        .route("/", get(pages::overview::show))
        .route("/tables/{name}", get(pages::runs::show).post(pages::runs::order))
        .route("/tables/{name}/plan", get(pages::plan::show))
        .route("/tables/{name}/settings", get(pages::settings::show).post(pages::settings::submit))
        .route("/tables/{name}/rejected", get(pages::rejected::list))
        .route("/tables/{name}/rejected/{row}", get(pages::rejected::show).post(pages::rejected::submit))
        .route("/api/tables", get(api::tables))
        .route("/api/tables/{name}", get(api::table))
        .route("/api/tables/{name}/runs", get(api::runs))
        .route("/api/tables/{name}/plan", get(api::plan))
        .route("/api/tables/{name}/errors", get(api::errors))
        .route("/api/tables/{name}/{action}", post(api::order))
        .route("/metrics", get(metrics::show))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/sign-in", post(sign_in).with_state(gate.clone()));
    let with_asset = |router: Router<_>, (path, kind, text): (&str, &'static str, &'static str)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    };
    let router = ASSETS.into_iter().fold(router, with_asset);
    router.layer(middleware::from_fn_with_state(gate, admit)).with_state(console.clone())
}

/// Guards the request, and words a failure for whoever asked: as a page, or as JSON.
async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_public = matches!(path, "/healthz" | "/sign-in") || path.starts_with("/assets/");
    let is_for_programs = path.starts_with("/api/") || path == "/metrics";
    let refuse = |status, why: &str| Failure(status, why.to_owned()).into_response();
    let mut response = match gate.check(request.method(), request.headers()) {
        Err(Denial::ForeignHost) => refuse(StatusCode::FORBIDDEN, "with no token, only `localhost` is served"),
        Err(Denial::ForeignOrigin) => refuse(StatusCode::FORBIDDEN, "requests from other sites are refused"),
        Err(Denial::NoToken) if !is_public && is_for_programs => {
            refuse(StatusCode::UNAUTHORIZED, "send the token, as `Authorization: Bearer TOKEN`")
        }
        Err(Denial::NoToken) if !is_public => (StatusCode::UNAUTHORIZED, pages::sign_in(None)).into_response(),
        _ => next.run(request).await,
    };
    if let Some(Failure(status, why)) = response.extensions_mut().remove() {
        response = match is_for_programs {
            true => (status, Json(json!({ "error": why }))).into_response(),
            false => (status, pages::failure(&why)).into_response(),
        };
    }
    for (name, value) in guard::HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Deserialize)]
struct Credentials {
    token: String,
}

async fn sign_in(State(gate): State<Arc<Gate>>, headers: HeaderMap, Form(given): Form<Credentials>) -> Response {
    match gate.sign_in(&given.token, &headers) {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response(),
        None => (StatusCode::UNAUTHORIZED, pages::sign_in(Some("That is not the token."))).into_response(),
    }
}

/// Travels in a response until [`admit`] gives it a body.
#[derive(Clone)]
struct Failure(StatusCode, String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, axum::Extension(self)).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self {
            Self::NoTable(_) => StatusCode::NOT_FOUND,
            Self::Refused(_) => StatusCode::CONFLICT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Failure(status, self.to_string()).into_response()
    }
}

/// Connectors block, so whatever asks a database gets a thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Problem::Unavailable("it was cut short".to_owned())))
}
