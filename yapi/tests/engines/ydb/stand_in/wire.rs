//! The calls of YDB's discovery, login and query services that the SDK makes.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use prost::Message;
use tonic::Status;
use tonic::body::Body;
use tonic_prost::ProstCodec;
use ydb_grpc::google_proto_workaround::protobuf::Any;
use ydb_grpc::ydb_proto::auth::{LoginRequest, LoginResponse, LoginResult};
use ydb_grpc::ydb_proto::discovery::{EndpointInfo, ListEndpointsRequest, ListEndpointsResponse, ListEndpointsResult};
use ydb_grpc::ydb_proto::operations::Operation;
use ydb_grpc::ydb_proto::query as q;
use ydb_grpc::ydb_proto::status_ids::StatusCode;

use super::State;

pub(super) type Replies<T> = BoxStream<'static, Result<T, Status>>;

const SUCCESS: i32 = StatusCode::Success as i32;
/// YDB's own limit.
const MESSAGE_BYTES: usize = 64_000_000;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) own: EndpointInfo,
    pub(super) state: Arc<Mutex<State>>,
}

impl Node {
    pub(super) async fn answer(self, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
        let path = request.uri().path().to_owned();
        let ticket = request.headers().get("x-ydb-auth-ticket").map_or("", |ticket| ticket.to_str().unwrap());
        if !path.ends_with("/Login") && ticket != self.state.lock().token {
            return Ok(Status::unauthenticated("Access denied").into_http());
        }
        Ok(match path.as_str() {
            "/Ydb.Auth.V1.AuthService/Login" => self.call(request, Self::log_in).await,
            "/Ydb.Discovery.V1.DiscoveryService/ListEndpoints" => self.call(request, Self::list).await,
            "/Ydb.Query.V1.QueryService/CreateSession" => self.call(request, Self::create).await,
            "/Ydb.Query.V1.QueryService/AttachSession" => self.call(request, Self::attach).await,
            "/Ydb.Query.V1.QueryService/DeleteSession" => self.call(request, Self::delete).await,
            "/Ydb.Query.V1.QueryService/RollbackTransaction" => self.call(request, Self::roll_back).await,
            "/Ydb.Query.V1.QueryService/ExecuteQuery" => self.call(request, Self::execute).await,
            _ => panic!("the engine has no reason to call {path}"),
        })
    }

    /// On the wire, a unary call is a stream of one.
    async fn call<A, B>(self, request: http::Request<Body>, method: fn(&Self, A) -> Replies<B>) -> http::Response<Body>
    where
        A: Message + Default + 'static,
        B: Message + 'static,
    {
        let service = tower::service_fn(move |request: tonic::Request<A>| {
            ready(Ok::<_, Status>(tonic::Response::new(method(&self, request.into_inner()))))
        });
        let mut grpc = tonic::server::Grpc::new(ProstCodec::<B, A>::default()).max_decoding_message_size(MESSAGE_BYTES);
        grpc.server_streaming(service, request).await
    }

    fn log_in(&self, request: LoginRequest) -> Replies<LoginResponse> {
        let state = self.state.lock();
        let is_known = state.login == Some((&request.user, &request.password));
        let status = if is_known { StatusCode::Success } else { StatusCode::Unauthorized };
        one(LoginResponse { operation: operation(status, &LoginResult { token: state.token.into() }) })
    }

    fn list(&self, request: ListEndpointsRequest) -> Replies<ListEndpointsResponse> {
        self.state.lock().discoveries += 1;
        let endpoints = self.state.lock().nodes.clone().unwrap_or_else(|| vec![self.own.clone()]);
        let status = if request.database == "/local" { StatusCode::Success } else { StatusCode::NotFound };
        let result = ListEndpointsResult { endpoints, ..Default::default() };
        one(ListEndpointsResponse { operation: operation(status, &result) })
    }

    fn create(&self, _: q::CreateSessionRequest) -> Replies<q::CreateSessionResponse> {
        let session_id = self.state.lock().new_session();
        one(q::CreateSessionResponse { status: SUCCESS, session_id, ..Default::default() })
    }

    fn attach(&self, _: q::AttachSessionRequest) -> Replies<q::SessionState> {
        one(q::SessionState { status: SUCCESS, ..Default::default() }).chain(stream::pending()).boxed()
    }

    fn delete(&self, request: q::DeleteSessionRequest) -> Replies<q::DeleteSessionResponse> {
        self.state.lock().sessions.remove(&request.session_id);
        one(q::DeleteSessionResponse { status: SUCCESS, ..Default::default() })
    }

    fn roll_back(&self, request: q::RollbackTransactionRequest) -> Replies<q::RollbackTransactionResponse> {
        let found = self.state.lock().transactions.remove(&request.tx_id);
        let status = found.map_or(StatusCode::NotFound.into(), |_| SUCCESS);
        one(q::RollbackTransactionResponse { status, ..Default::default() })
    }

    fn execute(&self, request: q::ExecuteQueryRequest) -> Replies<q::ExecuteQueryResponsePart> {
        self.state.lock().execute(request)
    }
}

pub(super) fn one<T: Send + 'static>(reply: T) -> Replies<T> {
    stream::iter([Ok(reply)]).boxed()
}

fn operation(status: StatusCode, result: &impl Message) -> Option<Operation> {
    let result = (status == StatusCode::Success).then(|| Any { value: result.encode_to_vec(), ..Default::default() });
    Some(Operation { ready: true, status: status.into(), result, ..Default::default() })
}
