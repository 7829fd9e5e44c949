//! The `rank` program, as a platform team uses it.

use std::fs;
use std::process::Command;

use yanetes_rank::{Model, Signals, Words};

/// Runs in a folder where `input` holds the contents. Gives the exit code and everything printed.
fn rank(arguments: &[&str], contents: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("input"), contents).expect("the folder is writable");
    let output = Command::new(env!("CARGO_BIN_EXE_rank")).args(arguments).current_dir(&folder).output();
    let output = output.expect("the program starts");
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn check_gives_a_verdict() {
    let whole = include_str!("../../model.json");
    assert_eq!(rank(&["check", "input"], whole), (Some(0), "input is usable\n".into()));
    let refusal = "rank: input: the model's JSON is empty or cut short\n";
    assert_eq!(rank(&["check", "input"], &whole[..1000]), (Some(1), refusal.into()));
}

#[test]
fn score_prints_what_the_library_computes() {
    let score = Model::builtin().unwrap().score(&Signals { ready: true, ..Signals::default() }, &Words::of("prod", []));
    let object = r#"{"name": "prod", "signals": {"ready": true}}"#;
    assert_eq!(rank(&["score", "builtin", "input"], object), (Some(0), format!("{score}\n")));
}

#[test]
fn bad_input_is_explained() {
    let cases: [(&[&str], _, _, _); 5] = [
        (&["check"], "", 2, "usage: rank"),
        (&["check", "absent"], "", 1, "rank: absent: "),
        (&["dense", "builtin", "input"], "1234", 1, "4 bytes are not whole rows of 1922 floats"),
        (&["score", "builtin", "input"], r#"{"signals": {"redy": true}}"#, 1, "unknown field `redy`"),
        (&["time", "builtin", "input"], "", 1, "there is no object to score"),
    ];
    for (arguments, contents, code, cause) in cases {
        let (actual, printed) = rank(arguments, contents);
        assert!(actual == Some(code) && printed.contains(cause), "{arguments:?}: {actual:?}, {printed}");
    }
}
