//! Who may ask questions.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

/// Wants the bearer token. With none, it wants a caller on this machine that is not another site's page.
#[derive(Clone)]
pub struct Guard {
    token: Option<String>,
}

impl Guard {
    pub fn new(token: Option<String>) -> Self {
        Self { token }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        match &self.token {
            Some(token) if bearer(headers).is_some_and(|given| given.ct_eq(token.as_bytes()).into()) => Ok(()),
            Some(_) => Err((StatusCode::UNAUTHORIZED, "the token is missing or wrong")),
            None => local(headers),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    (scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty()).then_some(token)
}

/// Any site can point its own name at 127.0.0.1, or have a browser post there. The first shows in the `Host`, and the
/// second in the `Origin`.
fn local(headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| is_loopback(host.host())) else {
        return Err((StatusCode::FORBIDDEN, "only localhost and loopback addresses are answered"));
    };
    match headers.get_all(ORIGIN).iter().all(|origin| *origin == format!("http://{host}")) {
        true => Ok(()),
        false => Err((StatusCode::FORBIDDEN, "another site's page may not ask")),
    }
}

/// Whether a URL's host can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(token: Option<&str>, headers: &[(&'static str, &str)]) -> u16 {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Guard::new(token.map(Into::into)).check(&headers).map_or_else(|(code, _)| code.as_u16(), |()| 200)
    }

    #[test]
    fn a_token_must_be_given_whole() {
        assert_eq!(status(Some("secret"), &[("authorization", "bearer secret"), ("host", "example.test")]), 200);
        assert_eq!(status(Some("secret"), &[("host", "localhost")]), 401);
        for given in ["Bearer secre", "Bearer secrets", "Bearer ", "secret", "Digest secret"] {
            assert_eq!(status(Some("secret"), &[("authorization", given)]), 401, "{given}");
        }
        assert_eq!(status(Some(""), &[("authorization", "Bearer ")]), 401);
    }

    #[test]
    fn with_no_token_only_this_machine_s_own_pages_and_programs_may_ask() {
        for host in ["localhost", "localhost:8480", "127.0.0.1:8480", "[::1]:8480"] {
            assert_eq!(status(None, &[("host", host)]), 200, "{host}");
            assert_eq!(status(None, &[("host", host), ("origin", &format!("http://{host}"))]), 200, "{host}");
        }
        for host in ["example.test", "localhost.example.test", "127.0.0.1.example.test", "0.0.0.0", ""] {
            assert_eq!(status(None, &[("host", host)]), 403, "{host}");
        }
        for origin in ["null", "http://example.test", "http://localhost:1"] {
            assert_eq!(status(None, &[("host", "localhost:8480"), ("origin", origin)]), 403, "{origin}");
        }
        assert_eq!(status(None, &[]), 403);
    }
}
