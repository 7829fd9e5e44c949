//! Damage that must be found before SQLite opens the files, since SQLite would tidy its traces away.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::folder::Folder;

/// SQLite's smallest page. It takes an empty database for a new one, and deletes the log beside it.
const SMALLEST: u64 = 512;
const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;

fn length(file: &Path) -> Option<u64> {
    file.metadata().ok().map(|file| file.len())
}

fn start<const N: usize>(file: &Path) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    File::open(file).and_then(|mut file| file.read_exact(&mut bytes)).ok().map(|()| bytes)
}

/// A database gets its name only once it is whole, and before any other file is made.
pub(super) fn lost_database(folder: &Folder) -> Option<String> {
    match length(&folder.database()) {
        Some(bytes) if bytes < SMALLEST => Some(format!("yapi.db has been cut to {bytes} bytes")),
        Some(_) => None,
        None => {
            let other = [folder.log(), folder.index(), folder.mark()].into_iter().find(|file| file.exists())?;
            Some(format!("yapi.db is missing, though {} is there", other.file_name()?.display()))
        }
    }
}

/// For a store with no mark. SQLite's index says how many frames the log had, until the next opening rebuilds it.
/// <https://sqlite.org/walformat.html> has the offsets.
pub(super) fn lost_frames(folder: &Folder) -> Option<String> {
    let index = start::<100>(&folder.index()).filter(|index| index[..48] == index[48..96] && index[12] == 1)?;
    let number = |at: usize| index[at..].first_chunk().map(|bytes| u64::from(u32::from_ne_bytes(*bytes)));
    let (page, frames, copied) = (u16::from_ne_bytes([index[14], index[15]]), number(16)?, number(96)?);
    let Some(header) = start::<{ LOG_HEADER as usize }>(&folder.log()) else {
        return (frames > copied).then(|| "yapi.db-wal, which held the latest commits, is missing or empty".into());
    };
    // After a loss of power the index may be that of an earlier log, with other salts.
    let (found, written) = (length(&folder.log())?, LOG_HEADER + frames * (FRAME_HEADER + u64::from(page)));
    (header[16..24] == index[32..40] && found < written)
        .then(|| format!("yapi.db-wal has been cut from {written} bytes to {found}"))
}
