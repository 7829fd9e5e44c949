//! The commands that need no cluster.

use std::process::{Command, Output};

use serde_json::Value;

fn ya(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ya"))
        .args(arguments)
        .env("KUBECONFIG", "/nonexistent")
        .output()
        .expect("ya starts")
}

#[test]
fn nih_counts_the_source_that_it_was_built_from() {
    let lines: Value = serde_json::from_slice(&ya(&["nih", "-o", "json"]).stdout).unwrap();
    let component =
        |name: &str| lines["components"].as_array().unwrap().iter().find(|each| each["name"] == name).unwrap().clone();
    let in_folder = |folder: &str| {
        let files = std::fs::read_dir(format!("{}/../{folder}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let texts = files
            .filter(|path| path.extension().is_some_and(|end| end == "rs"))
            .map(|path| std::fs::read_to_string(path).unwrap());
        texts.map(|text| text.lines().filter(|line| !line.trim().is_empty()).count()).sum::<usize>()
    };
    assert!(component("helm")["code"].as_u64() > Some(1000));
    // A developer's build counts anew only when `ya`'s own folder, or a crate that it is built from, changes.
    let listing = component("lib/listing");
    assert!(listing["tests"].as_u64() > Some(0) && component("e2e")["code"] == 0);
    assert_eq!(
        listing["code"].as_u64().unwrap() + listing["tests"].as_u64().unwrap(),
        in_folder("lib/listing/src") as u64
    );
}

#[test]
fn bash_completes_commands_and_their_values() {
    let script = String::from_utf8(ya(&["completion", "bash"]).stdout).unwrap();
    let complete = |line: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let (last, before) = (words.len() - 1, words[words.len() - 2]);
        let ask = format!(
            "source /dev/stdin; COMP_WORDS=({line}); COMP_CWORD={last}; _ya ya {} {before}; echo ${{COMPREPLY[*]}}",
            words[last]
        );
        let mut bash = Command::new("bash")
            .args(["-c", &ask])
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        std::io::Write::write_all(&mut bash.stdin.take().unwrap(), script.as_bytes()).unwrap();
        String::from_utf8(bash.wait_with_output().unwrap().stdout).unwrap().trim().to_owned()
    };
    assert_eq!(
        [complete("ya webm"), complete("ya enable sea"), complete("ya sell --to-c")],
        ["webmaster", "search", "--to-context"]
    );
}

#[test]
fn a_bad_fleet_file_is_refused_before_the_kubeconfig_is_looked_at() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("fleet.yaml");
    let example = include_str!("../../examples/fleet.yaml");
    std::fs::write(&file, example.replace("stage: canary", "stage: canery")).unwrap();
    for command in
        ["fleet status", "fleet install", "-n a fleet rollout -f a --ticket A-1", "usage --fleet", "journal --fleet"]
    {
        let output = ya(&Vec::from_iter(command.split(' ').chain(["--fleet-file", file.to_str().unwrap()])));
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && said.contains("fleet.yaml: line 9: canery is not one of the stages"),
            "{command}: {said}"
        );
    }
}

#[test]
fn the_example_fleet_and_its_floor_are_read_and_each_unknown_context_is_named() {
    let output =
        ya(&["fleet", "status", "--fleet-file", concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/fleet.yaml")]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("no result: test-1, canary-1, prod-1, prod-2"));
}
