//! Ends the browser's TLS with a throwaway key that only this one browser trusts, for every host.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{CertifiedKey, PublicKeyData};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub struct Terminator {
    pub acceptor: TlsAcceptor,
    /// For `--ignore-certificate-errors-spki-list`.
    pub key_digest: Arc<str>,
}

impl Terminator {
    pub fn new() -> anyhow::Result<Self> {
        let CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["paddock.invalid".to_owned()])?;
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &signing_key.subject_public_key_info());
        let mut config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![cert.into()], PrivatePkcs8KeyDer::from(signing_key.serialize_der()).into())?;
        // On HTTP/1.1, six event streams would stall a write.
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Self { acceptor: TlsAcceptor::from(Arc::new(config)), key_digest: BASE64_STANDARD.encode(digest).into() })
    }
}
