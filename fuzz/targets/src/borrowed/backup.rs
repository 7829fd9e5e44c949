#[path = "../../../../yapi/src/transfer/format.rs"]
mod format;

use std::io;

use yapi_engine::{Lease, Object};

use self::format::{Decoder, Encoder, Header};

enum Error {
    Read(String, io::Error),
    Foreign(String, &'static str),
    Format(String, u32),
    Truncated(String),
    Damaged(String, &'static str),
}

type Result<T> = std::result::Result<T, Error>;

pub(crate) fn parse(input: &[u8]) {
    drop(Decoder::start(String::new(), input).and_then(|(mut decoder, header)| {
        (0..header.objects).try_for_each(|_| decoder.object().map(drop))?;
        (0..header.leases).try_for_each(|_| decoder.lease().map(drop))?;
        decoder.finish()
    }));
}

pub(crate) fn sample() -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = Encoder::start(&mut file, &Header { revision: 9, objects: 2, leases: 2 })?;
    ["/a", "/b"].into_iter().try_for_each(|key| encoder.object(&Object::tombstone(key.into(), 7)))?;
    [1, 2].into_iter().try_for_each(|id| encoder.lease(&Lease { id, ttl: 60, expires: 1922 }))?;
    encoder.finish().map(|()| file)
}
