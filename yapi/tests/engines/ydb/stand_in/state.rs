//! Sessions, transactions and faults.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::LazyLock;

use futures::stream::{self, StreamExt};
use prost::Message;
use tonic::Status;
use ydb_grpc::ydb_proto::ResultSet;
use ydb_grpc::ydb_proto::discovery::EndpointInfo;
use ydb_grpc::ydb_proto::issue::IssueMessage;
use ydb_grpc::ydb_proto::query::execute_query_request::Query;
use ydb_grpc::ydb_proto::query::transaction_control::TxSelector;
use ydb_grpc::ydb_proto::query::transaction_settings::TxMode;
use ydb_grpc::ydb_proto::query::{ExecuteQueryRequest, ExecuteQueryResponsePart as Part, TransactionMeta};
use ydb_grpc::ydb_proto::status_ids::StatusCode;

use super::tables::{Refusal, Statement, Tables, Transaction};
use super::wire::{Replies, one};

/// The name of each file of statements, by its text.
static NAMES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/ydb/yql")).unwrap().map(|file| file.unwrap().path());
    files.map(|file| (fs::read_to_string(&file).unwrap(), file.file_stem().unwrap().to_str().unwrap().into())).collect()
});

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// The statement is not run.
    Lost(Reply),
    /// It is run, and its answer is replaced.
    Landed(Reply),
    /// It stays on its way until [`State::land`].
    Late(Reply),
    /// The late commit arrives just before this statement.
    Overtaken,
    /// It is run, then this SQL is, and the answer is UNDETERMINED.
    LandedBefore(&'static str),
    /// The first part of its answer arrives, and then the stream breaks.
    Cut,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Reply {
    Status(StatusCode),
    /// With the code of an issue.
    Issue(StatusCode, u32),
    Grpc(tonic::Code),
    /// A stream that ends well, with nothing in it.
    Empty,
    Never,
}

pub(crate) struct State {
    pub(crate) tables: Tables,
    /// The only one that is accepted.
    pub(crate) token: &'static str,
    pub(crate) login: Option<(&'static str, &'static str)>,
    /// Answers are truncated after this many rows, and come in parts of a third as many.
    pub(crate) most_rows: usize,
    pub(crate) discoveries: usize,
    /// What discovery lists, if not the node that is asked.
    pub(crate) nodes: Option<Vec<EndpointInfo>>,
    pub(crate) last_request_bytes: usize,
    pub(crate) faults: Vec<(&'static str, Fault)>,
    pub(crate) sessions: HashSet<String>,
    pub(crate) transactions: HashMap<String, Transaction>,
    pub(super) heard: Vec<String>,
    late: Option<(Transaction, Statement)>,
    last_id: u64,
}

impl Default for State {
    fn default() -> Self {
        Self {
            tables: Tables::new(),
            token: "",
            login: None,
            most_rows: 1000,
            discoveries: 0,
            nodes: None,
            last_request_bytes: 0,
            faults: Vec::new(),
            sessions: HashSet::new(),
            transactions: HashMap::new(),
            heard: Vec::new(),
            late: None,
            last_id: 0,
        }
    }
}

impl State {
    fn new_id(&mut self) -> String {
        self.last_id += 1;
        self.last_id.to_string()
    }

    pub(super) fn new_session(&mut self) -> String {
        let id = self.new_id();
        self.sessions.insert(id.clone());
        id
    }

    /// The clients are not told.
    pub(crate) fn forget_sessions(&mut self) {
        self.sessions.clear();
        self.transactions.clear();
    }

    /// Lets the late commit arrive, as if it had read nothing unless it `has_locks`.
    pub(crate) fn land(&mut self, has_locks: bool) -> Result<(), StatusCode> {
        let (mut transaction, statement) = self.late.take().expect("a commit is on its way");
        transaction.locks.retain(|_| has_locks);
        self.tables.commit(&transaction, &statement).map(drop).map_err(|refusal| refusal.status)
    }

    pub(super) fn execute(&mut self, request: ExecuteQueryRequest) -> Replies<Part> {
        self.last_request_bytes = request.encoded_len();
        let Some(Query::QueryContent(query)) = request.query else { panic!("no query") };
        let (pragma, text) = query.text.split_once('\n').unwrap();
        let folder = pragma.strip_prefix("PRAGMA TablePathPrefix(\"").unwrap().strip_suffix("\");").unwrap();
        let name = NAMES.get(text).expect("each statement is one of the files that are parsed");
        self.heard.push(name.clone());
        if !self.sessions.contains(&request.session_id) {
            return Reply::Status(StatusCode::BadSession).into();
        }
        let statement = Statement::new(folder, text, request.parameters);
        let control = request.tx_control.unwrap_or_default();
        assert_eq!(control.tx_selector.is_none(), name == "create", "only tables are created outside a transaction");
        let (id, mut transaction) = match control.tx_selector {
            Some(TxSelector::TxId(id)) => match self.transactions.remove(&id) {
                Some(transaction) => (id, transaction),
                None => return Reply::Status(StatusCode::NotFound).into(),
            },
            Some(TxSelector::BeginTx(settings)) => match settings.tx_mode.unwrap() {
                TxMode::SnapshotReadOnly(_) => (self.new_id(), self.tables.begin(false)),
                TxMode::SerializableReadWrite(_) => (self.new_id(), self.tables.begin(true)),
                other => panic!("{other:?} is too weak"),
            },
            None => (String::new(), self.tables.begin(true)),
        };

        let place = self.faults.iter().position(|(statement, _)| statement == name);
        let fault = place.map(|place| self.faults.remove(place).1);
        match fault {
            Some(Fault::Lost(reply)) => return reply.into(),
            Some(Fault::Late(reply)) => {
                self.late = Some((transaction, statement));
                return reply.into();
            }
            Some(Fault::Overtaken) => self.land(true).unwrap(),
            _ => {}
        }
        let ends = control.commit_tx || id.is_empty();
        let outcome = if ends { self.tables.commit(&transaction, &statement) } else { transaction.read(&statement) };
        let mut parts = match outcome {
            Ok(set) => self.parts(set),
            Err(refusal) => return refusal.into(),
        };
        // The transaction's ID comes last, in a part with no rows.
        let tx_meta = (!ends).then(|| TransactionMeta { id: id.clone() });
        parts.push(Part { status: StatusCode::Success.into(), tx_meta, ..Part::default() });
        if !ends {
            self.transactions.insert(id, transaction);
        }
        match fault {
            Some(Fault::Landed(reply)) => reply.into(),
            Some(Fault::LandedBefore(sql)) => {
                self.tables.change(sql);
                Reply::Status(StatusCode::Undetermined).into()
            }
            Some(Fault::Cut) => {
                one(parts.remove(0)).chain(Replies::from(Reply::Grpc(tonic::Code::Unavailable))).boxed()
            }
            _ => stream::iter(parts).map(Ok).boxed(),
        }
    }

    fn parts(&self, set: Option<ResultSet>) -> Vec<Part> {
        let Some(ResultSet { columns, mut rows, .. }) = set else { return Vec::new() };
        let truncated = rows.len() > self.most_rows;
        rows.truncate(self.most_rows);
        let mut parts = Vec::new();
        while parts.is_empty() || !rows.is_empty() {
            let part = rows.drain(..rows.len().min(self.most_rows.div_ceil(3))).collect();
            let truncated = truncated && rows.is_empty();
            let result_set = Some(ResultSet { columns: columns.clone(), rows: part, truncated, ..Default::default() });
            parts.push(Part { status: StatusCode::Success.into(), result_set, ..Part::default() });
        }
        parts
    }
}

impl From<Reply> for Replies<Part> {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Status(status) => Reply::Issue(status, 0).into(),
            Reply::Issue(status, issue) => Refusal { status, issue, message: "as the test asked".into() }.into(),
            Reply::Grpc(code) => stream::iter([Err(Status::new(code, "as the test asked"))]).boxed(),
            Reply::Empty => stream::empty().boxed(),
            Reply::Never => stream::pending().boxed(),
        }
    }
}

impl From<Refusal> for Replies<Part> {
    fn from(Refusal { status, issue, message }: Refusal) -> Self {
        let cause = IssueMessage { issue_code: issue, message, ..Default::default() };
        let issues = vec![IssueMessage { message: "Execution".into(), issues: vec![cause], ..Default::default() }];
        one(Part { status: status.into(), issues, ..Part::default() })
    }
}
