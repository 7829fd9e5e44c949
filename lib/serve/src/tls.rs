//! A server certificate that can be replaced while connections are being accepted.

use std::sync::Arc;

use parking_lot::RwLock;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not PEM: {0}")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    ClientCa(#[from] rustls::server::VerifierBuilderError),
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, and is what builds with no more than a C compiler"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Tls {
    clients: Arc<dyn ClientCertVerifier>,
    acceptor: RwLock<Option<TlsAcceptor>>,
}

impl Tls {
    /// With a CA, clients may present a certificate that it signed. Routes decide whether they must.
    pub fn new(client_ca: Option<&[u8]>) -> Result<Arc<Self>, Error> {
        let clients = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                for certificate in CertificateDer::pem_slice_iter(pem) {
                    roots.add(certificate?)?;
                }
                WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider())
                    .allow_unauthenticated()
                    .build()?
            }
        };
        Ok(Arc::new(Self { clients, acceptor: RwLock::default() }))
    }

    /// Serves this certificate from now on. If it is unusable, the earlier one stays.
    pub fn load(&self, chain: &[u8], key: &[u8]) -> Result<(), Error> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = builder.with_client_cert_verifier(self.clients.clone());
        let mut config = builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        *self.acceptor.write() = Some(Arc::new(config).into());
        Ok(())
    }

    pub(crate) fn acceptor(&self) -> Option<TlsAcceptor> {
        self.acceptor.read().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unusable_certificate_is_refused() {
        let issue = || rcgen::generate_simple_self_signed(["a.test".into()]).unwrap();
        let (one, other) = (issue(), issue());
        let tls = Tls::new(None).unwrap();
        assert!(tls.load(b"", b"").is_err());
        assert!(tls.load(one.cert.pem().as_bytes(), other.signing_key.serialize_pem().as_bytes()).is_err());
        assert!(tls.acceptor().is_none());
        tls.load(one.cert.pem().as_bytes(), one.signing_key.serialize_pem().as_bytes()).unwrap();
        assert!(tls.acceptor().is_some());
        assert!(Tls::new(Some(b"no certificate")).is_err());
    }
}
