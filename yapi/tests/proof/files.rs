//! Damaged copies of a data folder, and what yapi says to them.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub(crate) type Damage = Box<dyn Fn(&Path)>;

fn change(name: &'static str, change: impl Fn(&mut Vec<u8>) + 'static) -> Damage {
    Box::new(move |folder| {
        let mut bytes = fs::read(folder.join(name)).unwrap();
        change(&mut bytes);
        fs::write(folder.join(name), bytes).unwrap();
    })
}

pub(crate) fn cut(name: &'static str, length: fn(usize) -> usize) -> Damage {
    change(name, move |bytes| bytes.truncate(length(bytes.len())))
}

pub(crate) fn overwrite(name: &'static str, at: usize) -> Damage {
    change(name, move |bytes| bytes[at..at + 16].fill(0xAA))
}

/// Wherever it is, since a page may keep stale copies of a row.
pub(crate) fn replace(name: &'static str, old: &'static str, new: &'static str) -> Damage {
    change(name, move |bytes| {
        let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())).collect();
        assert!(!places.is_empty(), "{name} has no {old}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    })
}

pub(crate) fn delete(name: &'static str) -> Damage {
    Box::new(move |folder| fs::remove_file(folder.join(name)).unwrap())
}

pub(crate) fn copy_of(folder: &Path, damages: &[Damage]) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    damages.iter().for_each(|damage| damage(copy.path()));
    copy
}

/// The files that hold data. SQLite makes an empty log where there is none, and rebuilds its index.
pub(crate) fn stored(folder: &Path) -> [Vec<u8>; 3] {
    ["yapi.db", "yapi.db-wal", "yapi.mark"].map(|name| fs::read(folder.join(name)).unwrap_or_default())
}

/// Whether it succeeded, and what it said. A server that starts is stopped after a while.
pub(crate) fn yapi(arguments: &[&str], folder: &Path) -> (bool, String) {
    let mut command = Command::new("timeout");
    command.args(["60", env!("CARGO_BIN_EXE_yapi")]).args(arguments).arg("--data-dir").arg(folder);
    let output = command.env_remove("YDB_CONNECTION_STRING").output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
}

/// A second try, as after a container's restart, and a backup are refused too.
#[track_caller]
pub(crate) fn refuses_to_serve(folder: &TempDir, cause: &str) {
    let before = stored(folder.path());
    for arguments in [["serve", "--listen=127.0.0.1:0"], ["serve", "--listen=127.0.0.1:0"], ["backup", "-"]] {
        let (has_run, said) = yapi(&arguments, folder.path());
        assert!(
            !has_run && [cause, "yapi restore", "yapi salvage"].iter().all(|part| said.contains(part)),
            "{cause}: {said}"
        );
        assert!(stored(folder.path()) == before, "{cause}: the files have changed");
    }
}
