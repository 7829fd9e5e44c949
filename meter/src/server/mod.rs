//! Answers questions over HTTP: anybody's who has the token when it runs alone, and `superapp`'s in a cluster.

pub(crate) mod door;
pub mod neighbours;

use std::sync::Arc;
use std::time::Duration;

use api::meter::{
    Anomalies, AskAnomalies, AskBudgets, AskSources, MAX_QUESTION_BYTES, PREFIX, Question, SCOPED_PREFIX, Scope,
    Scoped, Sources,
};
use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use dashboard::{Guard, Offer};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use rules::text::line;
use serve::status;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::expiry::Notice;
use crate::report::anomalies::Kept;
use crate::report::{self, Meter, View};
use crate::source::health::Health;
use crate::{budget, store};

/// Bounds the memory of reports, and leaves the collectors a share of the store.
const AT_ONCE: usize = 3;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const NO_STORE: [(header::HeaderName, &str); 1] = [(header::CACHE_CONTROL, "no-store")];

pub type Questions = Family<[(&'static str, String); 2], Counter>;

pub struct Desk {
    meter: Arc<Meter>,
    sources: Vec<Health>,
    guard: Guard,
    /// With a cluster, questions come from `superapp`, each with its scope.
    cluster: Option<kube::Client>,
    turns: Arc<Semaphore>,
    pub questions: Questions,
    pub notice: Notice,
    pub anomalies: Arc<Kept>,
}

struct Refusal(StatusCode, String);

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Refused(cause) => Self(StatusCode::BAD_REQUEST, cause),
            // The cause may name servers and other people's figures.
            store::Error::Failed(cause) => {
                tracing::warn!(cause, "cannot answer a question");
                Self(StatusCode::SERVICE_UNAVAILABLE, "the store did not answer; the meter's log has the cause".into())
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, cause) = self;
        let message = format!("Meter: {}.", line(&cause, 600));
        (NO_STORE, status::failure(code, Some(&status::usual_reason(code)), &message)).into_response()
    }
}

fn json_response(code: StatusCode, json: Vec<u8>) -> Response {
    (code, NO_STORE, [(header::CONTENT_TYPE, "application/json")], json).into_response()
}

/// The page and the questions, for a caller with the token, or with none a caller on this machine.
pub fn alone(meter: Arc<Meter>, sources: Vec<Health>, token: Option<String>) -> Router {
    Desk::new(meter, sources, token, None).router()
}

impl Desk {
    pub fn new(meter: Arc<Meter>, sources: Vec<Health>, token: Option<String>, cluster: Option<kube::Client>) -> Self {
        let turns = Arc::new(Semaphore::new(AT_ONCE));
        Self {
            meter,
            sources,
            guard: Guard::new(token),
            cluster,
            turns,
            questions: Questions::default(),
            notice: Notice::default(),
            anomalies: Arc::default(),
        }
    }

    pub fn router(self) -> Router {
        let router = self.with_report(Router::new(), report::usage::answer);
        let router = self.with(router, Self::anomalies);
        let router = self.with_report(router, report::forecast::answer);
        let router = self.with_report(router, report::profiles::answer);
        let router = self.with_report(router, report::cost::prices);
        let router = self.with_report(router, report::cost::charges::answer);
        let router = self.with(router, Self::budgets);
        let router = self.with(router, Self::sources);
        let page = if self.cluster.is_none() { dashboard::page(Offer::Meter) } else { Router::new() };
        let missing = async || Refusal(StatusCode::NOT_FOUND, "there is no such route".into());
        router.with_state(Arc::new(self)).merge(page).fallback(missing)
    }

    fn with_report<Q: Question>(
        &self,
        router: Router<Arc<Self>>,
        answer: fn(View<'_>, &Q) -> store::Result<Q::Answer>,
    ) -> Router<Arc<Self>> {
        self.with(router, move |desk: Arc<Self>, scope, ask: Q| async move { desk.report(scope, ask, answer).await })
    }

    fn with<Q: Question, F>(
        &self,
        router: Router<Arc<Self>>,
        answer: impl Fn(Arc<Self>, Scope, Q) -> F + Copy + Send + Sync + 'static,
    ) -> Router<Arc<Self>>
    where
        F: Future<Output = Result<Q::Answer, Refusal>> + Send + 'static,
    {
        let handler = async move |State(desk): State<Arc<Self>>, request: Request| {
            let call = async {
                let Scoped { scope, question } = desk.read(request).await?;
                let json = serde_json::to_vec(&answer(desk.clone(), scope, question).await?);
                json.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
            };
            let response = call.await.map(|json| json_response(StatusCode::OK, json)).into_response();
            desk.questions
                .get_or_create(&[("route", Q::ROUTE.into()), ("code", response.status().as_str().into())])
                .inc();
            response
        };
        let prefix = if self.cluster.is_some() { SCOPED_PREFIX } else { PREFIX };
        router.route(&format!("{prefix}{}", Q::ROUTE), post(handler))
    }

    async fn read<Q: Question>(&self, request: Request) -> Result<Scoped<Q>, Refusal> {
        let admitted = self.guard.check(request.headers());
        // A scope may name thousands of namespaces.
        let limit = if self.cluster.is_some() { 64 * MAX_QUESTION_BYTES } else { MAX_QUESTION_BYTES };
        let body = timeout(READ_TIMEOUT, to_bytes(request.into_body(), limit)).await;
        // Only now, since a caller who is still sending would get a broken pipe in place of the cause.
        admitted.map_err(|(code, cause)| Refusal(code, cause.into()))?;
        let body = body.map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into()))?;
        let too_large =
            |_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is cut short or over {} KiB", limit >> 10));
        let body = body.map_err(too_large)?;
        let scoped = match self.cluster {
            Some(_) => serde_json::from_slice(&body),
            None => serde_json::from_slice(&body).map(|question| Scoped { scope: Scope::Everything, question }),
        };
        scoped.map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("the body is malformed: {error}")))
    }

    /// The turn is the thread's, so a caller who hangs up does not free it early.
    async fn report<Q: Question>(
        &self,
        scope: Scope,
        ask: Q,
        answer: impl FnOnce(View<'_>, &Q) -> store::Result<Q::Answer> + Send + 'static,
    ) -> Result<Q::Answer, Refusal> {
        let (turn, meter) = (self.turns.clone().acquire_owned().await, self.meter.clone());
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            answer(meter.view(&scope), &ask)
        });
        Ok(work.await.map_err(|error| store::Error::Failed(error.to_string()))??)
    }

    async fn anomalies(self: Arc<Self>, scope: Scope, ask: AskAnomalies) -> Result<Anomalies, Refusal> {
        let kept = self.anomalies.clone();
        self.report(scope, ask, move |view, ask| kept.answer(view, ask)).await
    }

    async fn budgets(
        self: Arc<Self>,
        scope: Scope,
        ask: AskBudgets,
    ) -> Result<<AskBudgets as Question>::Answer, Refusal> {
        let unlisted = |error| Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("cannot list the budgets: {error}"));
        let budgets = match &self.cluster {
            Some(client) => Some(budget::list(client).await.map_err(unlisted)?),
            None => None,
        };
        self.report(scope, ask, move |view, ask| budget::answer(view, budgets.as_deref(), ask)).await
    }

    async fn sources(self: Arc<Self>, scope: Scope, _: AskSources) -> Result<Sources, Refusal> {
        let view = self.meter.view(&scope);
        let mut sources: Vec<_> = self.sources.iter().map(Health::get).filter(|one| view.sees(&one.cluster)).collect();
        // A cause names nodes and servers.
        sources.iter_mut().filter(|_| view.is_partial()).for_each(|source| source.cause = None);
        Ok(Sources { sources, notice: self.notice.get().filter(|_| !view.is_partial()) })
    }
}
