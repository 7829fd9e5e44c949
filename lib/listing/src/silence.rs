//! How long a client waits for the API server.

use std::time::Duration;

use kube::Config;

/// Has a request fail once the server has been silent for so long since it was sent.
pub fn limit_silence(config: &mut Config, limit: Option<Duration>) {
    config.read_timeout = limit;
    // Otherwise the time that a connection has spent idle in the pool counts against its next answer.
    config.reset_reader_on_write = true;
}

#[cfg(test)]
mod tests {
    use kube::Client;
    use kube::core::Request;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;
    use tokio::time;

    use super::*;

    async fn skip(seconds: u64) {
        time::pause();
        time::advance(Duration::from_secs(seconds)).await;
        time::resume();
        time::sleep(Duration::from_millis(10)).await;
    }

    /// Takes one connection, and gives each answer after so many seconds.
    async fn serve(listener: TcpListener, delays: [u64; 3]) {
        let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
        for delay in delays {
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            skip(delay).await;
            drop(lines.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await);
        }
    }

    #[tokio::test]
    async fn an_idle_connection_has_the_whole_limit_for_its_next_answer_and_no_more() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        limit_silence(&mut config, Some(Duration::from_secs(30)));
        let client = Client::try_from(config).unwrap();
        let ask = async || client.request_text(Request::new("/pods").get("web", &Default::default()).unwrap()).await;
        tokio::spawn(serve(listener, [0, 20, 40]));

        assert_eq!(ask().await.unwrap(), "ok");
        skip(20).await;
        assert_eq!(ask().await.unwrap(), "ok");
        assert!(format!("{:?}", ask().await).contains("TimedOut"));
    }
}
