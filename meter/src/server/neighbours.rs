//! Every user of a machine can reach its loopback. A meter with no token answers only the one who runs it, and Linux
//! says whose a connection is.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use tokio::net::TcpListener;

use super::Refusal;

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];

pub fn own_user() -> io::Result<u32> {
    std::fs::metadata(TABLES[0]).and_then(|_| std::fs::metadata("/proc/self")).map(|process| process.uid())
}

pub async fn serve_only(user: u32, listener: TcpListener, router: Router) -> io::Result<()> {
    let here = listener.local_addr()?;
    let check = move |ConnectInfo(caller): ConnectInfo<SocketAddr>, request: Request, next: Next| async move {
        // A table may skip a line when other sockets close while it is read.
        let found = tokio::task::spawn_blocking(move || (0..3).find_map(|_| owner(caller, here))).await;
        if found.is_ok_and(|found| found == Some(user)) {
            return next.run(request).await;
        }
        let cause = "without --token-file, only the user who runs the meter is answered";
        Refusal(StatusCode::FORBIDDEN, cause.into()).into_response()
    };
    axum::serve(listener, router.layer(from_fn(check)).into_make_service_with_connect_info::<SocketAddr>()).await
}

fn owner(from: SocketAddr, to: SocketAddr) -> Option<u32> {
    let in_line = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else { return None };
        // A socket that has been closed has no inode, and shows root as its user.
        (address(local)? == from && address(remote)? == to && inode != "0").then(|| user.parse().ok())?
    };
    TABLES.iter().find_map(|table| std::fs::read_to_string(table).ok()?.lines().find_map(in_line))
}

/// An address is printed as words of 32 bits, each in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |start: usize| u32::from_str_radix(host.get(start..start + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 4]>::try_from(bytes) {
        Ok(four) => IpAddr::from(four),
        Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use axum::routing::get;

    use super::*;

    #[test]
    fn another_user_of_the_machine_is_refused() {
        let (runtime, me) = (tokio::runtime::Runtime::new().unwrap(), own_user().unwrap());
        let answer = |user| {
            let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
            let url = format!("http://{}/", listener.local_addr().unwrap());
            runtime.spawn(serve_only(user, listener, Router::new().route("/", get(async || "shop"))));
            let agent =
                ureq::Agent::from(ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build());
            agent.get(url).call().unwrap().body_mut().read_to_string().unwrap()
        };
        assert_eq!(answer(me), "shop");
        assert!(answer(me + 1).contains("only the user who runs the meter"));
    }
}
