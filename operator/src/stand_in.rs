//! The web server that a node's probe pod and Elements run.

use std::time::Duration;

use axum::Router;
use rules::helper::STAND_IN_PORT;
use serve::shutdown::Shutdown;

const PAGE: &str = "Яnetes is now your home page and your default search engine.\n";

pub(crate) async fn serve() -> anyhow::Result<()> {
    let (listener, shutdown) = (serve::http::listen(STAND_IN_PORT).await?, Shutdown::on_signal(Duration::ZERO)?);
    serve::http::serve(listener, Router::new().fallback(async || PAGE), None, shutdown).await;
    Ok(())
}
