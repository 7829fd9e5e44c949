use std::process::ExitCode;

use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    ya::Cli::parse().run().await.unwrap_or_else(|error| {
        ya::output::say(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}
