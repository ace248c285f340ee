//! Whom the farm trusts on its way out: certificate authorities, and a company's proxy.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::proxy::ProxyOptions;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Network policy")]
pub struct TrustOptions {
    /// A private certificate authority, trusted beside the system's
    #[arg(long, value_name = "PEM")]
    pub ca_file: Vec<PathBuf>,
    #[command(flatten)]
    pub proxy: ProxyOptions,
}

impl TrustOptions {
    /// For an address that the operator gave. A redirect, or a proxy from the environment, would take the request
    /// to a host that nobody declared, so there is neither.
    pub fn http_client(&self) -> anyhow::Result<reqwest::ClientBuilder> {
        self.http_client_with(self.client_config()?)
    }

    /// The same, for one who makes many: reading the system's authorities is slow.
    pub fn http_client_with(&self, tls: ClientConfig) -> anyhow::Result<reqwest::ClientBuilder> {
        let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy();
        let client = client.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
        Ok(match self.proxy.parse()? {
            Some(proxy) => client.proxy(proxy.for_reqwest()),
            None => client,
        })
    }

    pub fn client_config(&self) -> anyhow::Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for path in &self.ca_file {
            let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let certificates = certificates.with_context(|| format!("--ca-file {} cannot be read", path.display()))?;
            let (added, _) = roots.add_parsable_certificates(certificates);
            ensure!(
                added > 0,
                "--ca-file {} holds no certificate; give a PEM file with BEGIN CERTIFICATE",
                path.display()
            );
        }
        Ok(ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth())
    }
}
