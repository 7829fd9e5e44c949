//! The engine's rows as YDB's values, and back.

use yapi_engine::{Detail, Event, Lease, Object, Position};
use ydb::Value;

use crate::failure::{Failure, Outcome};

/// The longest key. YDB allows 1 MB, but a thousand keys must fit in one request or answer.
pub(crate) const KEY_BYTES: usize = 16 << 10;

pub(crate) struct Row(ydb::Row);

impl From<ydb::Row> for Row {
    fn from(row: ydb::Row) -> Self {
        Self(row)
    }
}

impl Row {
    /// Each column can be taken once.
    fn take(&mut self, column: &str) -> Option<Value> {
        self.0.remove_field_by_name(column).ok()?.to_option()
    }

    pub(crate) fn number<T: TryFrom<i128>>(&mut self, column: &str) -> Outcome<T> {
        let number = match self.take(column) {
            Some(Value::Int64(number)) => i128::from(number),
            Some(Value::Uint64(number)) => i128::from(number),
            _ => return Err(unexpected(column)),
        };
        number.try_into().map_err(|_| unexpected(column))
    }

    pub(crate) fn bytes(&mut self, column: &str) -> Outcome<Vec<u8>> {
        match self.take(column) {
            Some(Value::Bytes(bytes)) => Ok(bytes.into()),
            _ => Err(unexpected(column)),
        }
    }

    fn value(&mut self, column: &str, detail: Detail) -> Outcome<Vec<u8>> {
        if detail == Detail::Whole { self.bytes(column) } else { Ok(Vec::new()) }
    }

    pub(crate) fn object(&mut self, detail: Detail) -> Outcome<Object> {
        let mod_revision = self.number("mod_revision")?;
        self.object_at(mod_revision, detail)
    }

    fn object_at(&mut self, mod_revision: i64, detail: Detail) -> Outcome<Object> {
        Ok(Object {
            key: self.bytes("key")?,
            value: self.value("value", detail)?,
            create_revision: self.number("create_revision")?,
            mod_revision,
            version: self.number("version")?,
            lease: self.number("lease")?,
        })
    }

    pub(crate) fn position(&mut self) -> Outcome<Position> {
        Ok(Position { revision: self.number("revision")?, index: self.number("ordinal")? })
    }

    pub(crate) fn event(&mut self, detail: Detail) -> Outcome<Event> {
        let Position { revision, index } = self.position()?;
        let object = self.object_at(revision, detail)?;
        let previous = Object {
            key: object.key.clone(),
            value: self.value("previous_value", detail)?,
            create_revision: self.number("previous_create_revision")?,
            mod_revision: self.number("previous_mod_revision")?,
            version: self.number("previous_version")?,
            lease: self.number("previous_lease")?,
        };
        Ok(Event { index, object, previous: Some(previous).filter(|previous| !previous.is_tombstone()) })
    }

    pub(crate) fn lease(&mut self) -> Outcome<Lease> {
        Ok(Lease { id: self.number("id")?, ttl: self.number("ttl")?, expires: self.number("expires")? })
    }
}

fn unexpected(column: &str) -> Failure {
    Failure::refused(format!("the column {column} does not hold what yapi writes there"))
}

pub(crate) fn bytes(bytes: &[u8]) -> Value {
    Value::Bytes(bytes.to_vec().into())
}

pub(crate) fn record<const N: usize>(columns: [(&str, Value); N]) -> Value {
    Value::struct_from_fields(columns.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// The example gives an empty list its type.
pub(crate) fn list<T>(example: T, items: impl IntoIterator<Item = T>, encode: impl Fn(T) -> Value) -> Outcome<Value> {
    // The SDK's own message quotes the values.
    Value::list_from(encode(example), items.into_iter().map(encode).collect())
        .map_err(|_| Failure::refused("a list's items differ in type"))
}

pub(crate) fn positions(positions: &[Position]) -> Outcome<Value> {
    list(&Position::first_of(0), positions, |position| {
        record([("revision", position.revision.into()), ("ordinal", i64::from(position.index).into())])
    })
}

pub(crate) fn object(object: &Object) -> Value {
    record([
        ("key", bytes(&object.key)),
        ("value", bytes(&object.value)),
        ("value_bytes", (object.value.len() as i64).into()),
        ("create_revision", object.create_revision.into()),
        ("mod_revision", object.mod_revision.into()),
        ("version", object.version.into()),
        ("lease", object.lease.into()),
    ])
}

pub(crate) fn event(event: &Event) -> Value {
    let none = Object::default();
    let (object, previous) = (&event.object, event.previous.as_ref().unwrap_or(&none));
    record([
        ("revision", object.mod_revision.into()),
        ("ordinal", i64::from(event.index).into()),
        ("key", bytes(&object.key)),
        ("value", bytes(&object.value)),
        ("value_bytes", ((object.value.len() + previous.value.len()) as i64).into()),
        ("create_revision", object.create_revision.into()),
        ("version", object.version.into()),
        ("lease", object.lease.into()),
        ("previous_value", bytes(&previous.value)),
        ("previous_create_revision", previous.create_revision.into()),
        ("previous_mod_revision", previous.mod_revision.into()),
        ("previous_version", previous.version.into()),
        ("previous_lease", previous.lease.into()),
    ])
}

pub(crate) fn lease(lease: &Lease) -> Value {
    record([("id", lease.id.into()), ("ttl", lease.ttl.into()), ("expires", lease.expires.into())])
}
