//! Runs YQL in SQLite, with YDB's snapshots and optimistic locks. A lock covers a whole table.

use std::collections::{HashMap, HashSet};

use prost::Message;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, ErrorCode, params_from_iter};
use tempfile::{TempDir, tempdir};
use ydb_grpc::ydb_proto::status_ids::StatusCode;
use ydb_grpc::ydb_proto::r#type::{PrimitiveTypeId, Type as Kind};
use ydb_grpc::ydb_proto::value::Value as Scalar;
use ydb_grpc::ydb_proto::{Column, ResultSet, Type, TypedValue, Value};

/// YDB's documented limits.
const TEXT_BYTES: usize = 10_000;
const PARAMETER_BYTES: usize = 50_000_000;

const STATISTICS: &str = "CREATE TABLE `.sys/partition_stats` (Path TEXT, DataSize INTEGER)";

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) issue: u32,
    pub(super) message: String,
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        let message = error.to_string();
        let (status, issue) = match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) if message.contains("UNIQUE") => {
                (StatusCode::PreconditionFailed, 2012)
            }
            _ if message.contains("no such table") => (StatusCode::SchemeError, 2003),
            _ => (StatusCode::GenericError, 0),
        };
        Self { status, issue, message }
    }
}

pub(crate) struct Tables {
    writer: Connection,
    /// The table that each change so far has written.
    writes: Vec<String>,
    folder: TempDir,
}

pub(crate) struct Transaction {
    snapshot: Connection,
    may_write: bool,
    writes_seen: usize,
    pub(super) locks: HashSet<String>,
}

impl Tables {
    pub(super) fn new() -> Self {
        let folder = tempdir().unwrap();
        let writer = Connection::open(folder.path().join("db")).unwrap();
        writer
            .execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY")
            .unwrap();
        writer.execute_batch(STATISTICS).unwrap();
        Self { writer, writes: Vec::new(), folder }
    }

    /// A table is named by its whole path.
    pub(crate) fn change(&self, sql: &str) {
        self.writer.execute_batch(sql).unwrap();
    }

    pub(crate) fn numbers(&self, sql: &str) -> Vec<i64> {
        self.writer.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub(super) fn begin(&self, may_write: bool) -> Transaction {
        let snapshot = Connection::open(self.folder.path().join("db")).unwrap();
        snapshot.execute_batch("PRAGMA temp_store = MEMORY; BEGIN; SELECT count(*) FROM sqlite_schema").unwrap();
        Transaction { snapshot, may_write, writes_seen: self.writes.len(), locks: HashSet::new() }
    }

    pub(super) fn commit(&mut self, by: &Transaction, statement: &Statement) -> Result<Option<ResultSet>, Refusal> {
        assert!(by.may_write);
        if self.writes[by.writes_seen..].iter().any(|table| by.locks.contains(table)) {
            let message = "Transaction locks invalidated".into();
            return Err(Refusal { status: StatusCode::Aborted, issue: 2001, message });
        }
        let (all, mut set, mut writes) = (self.writer.transaction()?, None, Vec::new());
        for clause in &statement.clauses {
            if clause.starts_with("SELECT") {
                set = Some(statement.select(&all, clause)?);
            } else if clause.starts_with("CREATE") {
                let sql = statement.qualify(clause, &mut HashSet::new());
                all.execute_batch(&format!("{} STRICT", sql.replace("String", "BLOB").replace("Int64", "INT")))?;
            } else {
                writes.extend(statement.write(&all, clause)?);
            }
        }
        all.commit()?;
        self.writes.extend(writes);
        Ok(set)
    }
}

impl Transaction {
    pub(super) fn read(&mut self, statement: &Statement) -> Result<Option<ResultSet>, Refusal> {
        let [clause] = &statement.clauses[..] else { panic!("only a commit has several clauses") };
        statement.qualify(clause, &mut self.locks);
        Ok(Some(statement.select(&self.snapshot, clause)?))
    }
}

pub(super) struct Statement {
    folder: String,
    /// All but the declarations, with one space between words.
    clauses: Vec<String>,
    parameters: HashMap<String, TypedValue>,
}

impl Statement {
    /// Holds the parameters to their declarations.
    pub(super) fn new(folder: &str, text: &str, parameters: HashMap<String, TypedValue>) -> Self {
        assert!(text.len() + folder.len() < TEXT_BYTES);
        assert!(parameters.values().map(Message::encoded_len).sum::<usize>() < PARAMETER_BYTES);
        let words: Vec<_> =
            text.lines().filter(|line| !line.starts_with("--")).flat_map(str::split_whitespace).collect();
        let (declarations, clauses): (Vec<_>, Vec<_>) = (words.join(" ").split_terminator(';'))
            .map(|clause| clause.trim().to_owned())
            .partition(|clause| clause.starts_with("DECLARE"));
        let declared: HashSet<_> = declarations.iter().map(|declaration| declaration.replace(' ', "")).collect();
        let given = parameters.iter().map(|(name, value)| format!("DECLARE{name}AS{}", spell(&value.r#type)));
        assert_eq!(declared, given.collect());
        Self { folder: folder.into(), clauses, parameters }
    }

    /// Puts whole paths in place of the tables' names, and notes them.
    fn qualify(&self, clause: &str, tables: &mut HashSet<String>) -> String {
        let mut words: Vec<_> = clause.split(' ').map(str::to_owned).collect();
        for at in 1..words.len() {
            let is_table = ["FROM", "JOIN", "EXISTS"].contains(&&*words[at - 1]) && !words[at].contains('$');
            if is_table && !(self.folder == "/local" && words[at].starts_with("`.sys/")) {
                words[at] = self.path(&words[at]);
                tables.insert(words[at].clone());
            }
        }
        words.join(" ")
    }

    fn path(&self, table: &str) -> String {
        format!("`{}/{}`", self.folder, table.trim_matches('`'))
    }

    /// The columns and rows of a list.
    fn list(&self, name: &str) -> (Vec<&str>, Vec<Vec<Cell>>) {
        let TypedValue { r#type, value } = &self.parameters[name];
        let (Kind::ListType(list), Some(value)) = (kind(r#type), value) else { panic!("{name} is no list") };
        match list.item.as_ref().unwrap().r#type.as_ref().unwrap() {
            Kind::StructType(row) => (
                row.members.iter().map(|member| &*member.name).collect(),
                value.items.iter().map(|row| row.items.iter().map(cell).collect()).collect(),
            ),
            _ => (vec!["item"], value.items.iter().map(|item| vec![cell(item)]).collect()),
        }
    }

    /// Returns the table if any row was written.
    fn write(&self, connection: &Connection, clause: &str) -> rusqlite::Result<Option<String>> {
        let (action, list) = clause.split_once(" SELECT * FROM AS_TABLE(").unwrap();
        let (columns, rows) = self.list(list.strip_suffix(')').unwrap());
        let (names, marks) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
        let words: Vec<_> = action.split(' ').collect();
        let table = self.path(words[2]);
        let mut change = connection.prepare(&match words[..] {
            ["INSERT", "INTO", _] => format!("INSERT INTO {table} ({names}) VALUES ({marks})"),
            ["UPSERT", "INTO", _] => format!("REPLACE INTO {table} ({names}) VALUES ({marks})"),
            ["DELETE", "FROM", _, "ON"] => format!("DELETE FROM {table} WHERE ({names}) = ({marks})"),
            _ => panic!("{action}"),
        })?;
        // YDB promises no order, so the first row wins here.
        rows.iter().rev().try_for_each(|row| change.execute(params_from_iter(row)).map(drop))?;
        Ok((!rows.is_empty()).then_some(table))
    }

    fn select(&self, connection: &Connection, clause: &str) -> rusqlite::Result<ResultSet> {
        let mut sql = self.qualify(clause, &mut HashSet::new()).replace("StartsWith(", "1 = instr(");
        if let Some(name) = self.parameters.keys().find(|name| is_list(&self.parameters[*name]) && sql.contains(*name))
        {
            let (columns, rows) = self.list(name);
            let (names, marks) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
            connection.execute_batch(&format!("DROP TABLE IF EXISTS temp.list; CREATE TEMP TABLE list ({names})"))?;
            let mut add = connection.prepare(&format!("INSERT INTO list VALUES ({marks})"))?;
            rows.iter().try_for_each(|row| add.execute(params_from_iter(row)).map(drop))?;
            sql = sql.replace(&format!("AS_TABLE({name})"), "list").replace(name, "list");
        }
        let mut query = connection.prepare(&sql)?;
        let names: Vec<_> = query.column_names().map(str::to_owned).collect();
        let scalar = |at| cell(self.parameters[query.parameter_name(at).unwrap()].value.as_ref().unwrap());
        let scalars: Vec<_> = (1..=query.parameter_count()).map(scalar).collect();
        let row = |row: &rusqlite::Row| (0..names.len()).map(|at| row.get(at).map(value)).collect();
        let rows: Vec<Vec<Value>> = query.query_map(params_from_iter(scalars), row)?.collect::<Result<_, _>>()?;
        let column = |(at, name): (usize, String)| {
            let is_bytes = rows.first().is_some_and(|row| matches!(row[at].value, Some(Scalar::BytesValue(_))));
            let id = if is_bytes { PrimitiveTypeId::String } else { PrimitiveTypeId::Int64 };
            Column { name, r#type: Some(Type { r#type: Some(Kind::TypeId(id.into())) }) }
        };
        let columns = names.into_iter().enumerate().map(column).collect();
        let rows = rows.into_iter().map(|items| Value { items, ..Value::default() }).collect();
        Ok(ResultSet { columns, rows, ..ResultSet::default() })
    }
}

fn kind(of: &Option<Type>) -> &Kind {
    of.as_ref().unwrap().r#type.as_ref().unwrap()
}

fn is_list(parameter: &TypedValue) -> bool {
    matches!(kind(&parameter.r#type), Kind::ListType(_))
}

/// As a declaration has it, without spaces.
fn spell(of: &Option<Type>) -> String {
    match kind(of) {
        Kind::TypeId(id) => format!("{:?}", PrimitiveTypeId::try_from(*id).unwrap()),
        Kind::ListType(list) => format!("List<{}>", spell(&list.item.as_deref().cloned())),
        Kind::StructType(row) => {
            let members = row.members.iter().map(|member| format!("{}:{}", member.name, spell(&member.r#type)));
            format!("Struct<{}>", members.collect::<Vec<_>>().join(","))
        }
        other => panic!("{other:?}"),
    }
}

fn cell(value: &Value) -> Cell {
    match value.value.clone().unwrap() {
        Scalar::Int64Value(number) => Cell::Integer(number),
        Scalar::Uint64Value(number) => Cell::Integer(number.try_into().unwrap()),
        Scalar::BytesValue(bytes) => Cell::Blob(bytes),
        Scalar::TextValue(text) => Cell::Text(text),
        other => panic!("{other:?}"),
    }
}

fn value(cell: Cell) -> Value {
    let scalar = match cell {
        Cell::Integer(number) => Scalar::Int64Value(number),
        Cell::Blob(bytes) => Scalar::BytesValue(bytes),
        other => panic!("{other:?}"),
    };
    Value { value: Some(scalar), ..Value::default() }
}
