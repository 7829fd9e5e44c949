//! `ya dashboard`.
//!
//! Other users of this machine can reach loopback, and can read a browser's command line. So the link holds a token
//! that works once, and the page trades it for the one that its questions need.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use api::meter::{AskAnomalies, AskBudgets, AskForecast, AskSources, AskUsage, MAX_QUESTION_BYTES, PREFIX, Question};
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use clap::Args;
use dashboard::Guard;
use http::{HeaderMap, StatusCode, header};
use kube::core::Status;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::net::TcpListener;

use crate::connection::Connection;
use crate::meter::{Address, Meter};
use crate::passport::random_text;
use crate::{Error, Result, output};

const ROUTES: [&str; 5] =
    [AskUsage::ROUTE, AskAnomalies::ROUTE, AskForecast::ROUTE, AskBudgets::ROUTE, AskSources::ROUTE];

/// Open the meter's charts in a browser. The page asks with your own rights, for as long as this runs.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya dashboard\n  ya -n shop dashboard --no-open --port 8481")]
pub struct Dashboard {
    /// Only print the link.
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1. The default is any free one.
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    address: Address,
}

struct Relay {
    meter: Meter,
    /// A link, all but its token.
    link: String,
    once: Mutex<String>,
    token: String,
}

impl Dashboard {
    /// Serves until the program is ended.
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let meter = Meter::find(&self.address, connection).await?;
        // A meter that is off is better reported here than in a browser.
        meter.ask(&AskSources {}).await?;
        let port = self.port.unwrap_or(0);
        let trouble = |error| Error::Input(format!("cannot serve on 127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(trouble)?;
        let namespace = connection.namespace.as_ref().map(|name| format!("namespace={name}&")).unwrap_or_default();
        let link = format!("http://{}/#{namespace}once=", listener.local_addr().map_err(trouble)?);

        let once = random_text()?;
        let first = format!("{link}{once}");
        output::write(&first)?;
        output::say("The link works once. Press Ctrl-C to stop.");
        if !self.no_open
            && let Err(error) = open::that_detached(&first)
        {
            output::warn(&format!("No browser could be started, so open the link yourself: {error}"));
        }

        let relay = Arc::new(Relay { meter, link, once: Mutex::new(once), token: random_text()? });
        let questions = ROUTES.into_iter().fold(axum::Router::new(), |router, route| {
            let ask = async move |State(relay): State<Arc<Relay>>, headers: HeaderMap, question: String| {
                answer(relay.forward(route, &headers, question).await)
            };
            router.route(&format!("{PREFIX}{route}"), post(ask))
        });
        let session = async |State(relay): State<Arc<Relay>>, headers: HeaderMap| answer(relay.admit(&headers));
        let router = questions.route("/session", post(session)).layer(DefaultBodyLimit::max(MAX_QUESTION_BYTES));
        axum::serve(listener, router.with_state(relay).merge(dashboard::page())).await.map_err(trouble)
    }
}

impl Relay {
    fn admit(&self, headers: &HeaderMap) -> Result<String, Box<Status>> {
        let mut once = self.once.lock().unwrap_or_else(PoisonError::into_inner);
        check(&once, headers)?;
        *once = random_text().map_err(passed_on)?;
        output::say(&format!("A browser has used the link. For another browser: {}{once}", self.link));
        Ok(json!({"token": self.token}).to_string())
    }

    async fn forward(&self, route: &str, headers: &HeaderMap, question: String) -> Result<String, Box<Status>> {
        check(&self.token, headers)?;
        Ok(self.meter.post::<Box<RawValue>>(route, question).await.map_err(passed_on)?.get().into())
    }
}

fn check(token: &str, headers: &HeaderMap) -> Result<(), Box<Status>> {
    Guard::new(None).check(headers).map_err(|(code, cause)| refusal(code, "Forbidden", cause))?;
    let cause = "This browser has not been let in. Open the latest link that `ya dashboard` printed; each works once.";
    Guard::new(Some(token.into())).check(headers).map_err(|(code, _)| refusal(code, "LinkNeeded", cause))
}

fn refusal(code: StatusCode, reason: &str, message: &str) -> Box<Status> {
    Status::failure(message, reason).with_code(code.as_u16()).boxed()
}

fn passed_on(error: Error) -> Box<Status> {
    match error.status() {
        // To the page, a 401 would mean that its own token is wrong.
        Some(status) if status.code != 401 => status.clone().boxed(),
        _ => refusal(StatusCode::BAD_GATEWAY, "BadGateway", &error.to_string()),
    }
}

fn answer(result: Result<String, Box<Status>>) -> Response {
    let (code, body) = match result {
        Ok(body) => (StatusCode::OK, body),
        Err(status) => {
            (StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY), json!(status).to_string())
        }
    };
    (code, [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], body).into_response()
}
