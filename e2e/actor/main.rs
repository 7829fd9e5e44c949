//! Plays the parts that scenarios need inside a cluster: an application, its client, and other people's webhooks.

mod app;
mod burn;
mod load;
mod webhook;
mod wire;

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use serve::shutdown::Shutdown;

#[derive(Parser)]
enum Part {
    App(app::App),
    Webhook(webhook::Webhook),
    Wire(wire::Wire),
    /// Print a line of standard input, and finish.
    Echo,
    /// Do nothing until stopped.
    Idle,
    /// Print bytes that are not all text, and a last word when stopped.
    Chatter {
        #[arg(long, default_value = "main")]
        name: String,
    },
    /// Use this much until stopped.
    Burn {
        millicores: u32,
        mebibytes: usize,
        /// Seconds to idle first.
        #[arg(long, default_value_t = 0)]
        after: u64,
    },
    /// Close every connection to port 10250 at once.
    HangUp,
    /// Finish at once.
    Finish,
    /// Print the answer to a GET.
    Fetch {
        address: std::net::SocketAddr,
        path: String,
    },
    /// Send reviews straight to a webhook, and print how many it answered.
    Load(load::Load),
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    let shutdown = Shutdown::on_signal(Duration::ZERO)?;
    match Part::parse() {
        Part::App(app) => app.serve(shutdown).await?,
        Part::Webhook(webhook) => webhook.serve(shutdown).await?,
        Part::Wire(wire) => shutdown.stopping.run_until_cancelled(wire.serve()).await.unwrap_or(Ok(()))?,
        Part::Echo => println!("heard {}", std::io::stdin().lines().next().transpose()?.unwrap_or_default()),
        Part::Idle => shutdown.stopping.cancelled().await,
        Part::Chatter { name } => {
            std::io::stdout().write_all(&[name.as_bytes(), b" speaks\n\xff\x00\x1b[31m\r\n\n\tlast\n"].concat())?;
            shutdown.stopping.cancelled().await;
            println!("goodbye");
        }
        Part::Burn { millicores, mebibytes, after } => {
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_secs(after));
                burn::burn(millicores, mebibytes)
            });
            shutdown.stopping.cancelled().await;
        }
        Part::HangUp => {
            let listener = serve::http::listen(10250).await?;
            while shutdown.stopping.run_until_cancelled(listener.accept()).await.is_some() {}
        }
        Part::Finish => {}
        Part::Fetch { address, path } => {
            let mut stream = std::net::TcpStream::connect_timeout(&address, Duration::from_secs(2))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer)?;
            println!("{}", answer.split_once("\r\n\r\n").map_or("", |(_, body)| body));
        }
        Part::Load(load) => load.run().await?,
    }
    Ok(())
}
