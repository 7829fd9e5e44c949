//! `kubectl port-forward` to something in the chart's namespace, for as long as it is held.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::command::command;
use crate::install::SYSTEM;

pub struct Forward {
    child: Child,
    /// On 127.0.0.1.
    pub port: String,
}

impl Forward {
    pub fn to(target: &str, port: u16) -> Self {
        let mut forward = command(&format!("kubectl -n {SYSTEM} port-forward --address 127.0.0.1 {target} :{port}"));
        let mut child = forward.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("kubectl starts");
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().expect("it is piped"))
            .read_line(&mut line)
            .expect("kubectl names its port");
        let port = line.split([':', ' ']).nth(3).expect("the line has a port").into();
        Self { child, port }
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
