//! Page reads, page checks and the public scan.

use paddock_proto::{page_service_server::PageService, scan_service_server::ScanService, *};
use tonic::{Request, Response};
use tracing::Instrument;

use super::{Api, Reply, submit_span};
use crate::scan::Stranger;

#[tonic::async_trait]
impl PageService for Api {
    async fn read_page(&self, request: Request<ReadPageRequest>) -> Reply<ReadPageResponse> {
        let (span, (caller, request)) = (submit_span(&request), self.open(request)?);
        Ok(Response::new(self.0.read_page(&caller, request).instrument(span).await?))
    }

    async fn get_page_part(&self, request: Request<GetPagePartRequest>) -> Reply<GetPagePartResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.page_part(&caller, request).await?))
    }

    async fn check_page(&self, request: Request<CheckPageRequest>) -> Reply<CheckPageResponse> {
        let (span, (caller, request)) = (submit_span(&request), self.open(request)?);
        Ok(Response::new(self.0.check_page(&caller, request).instrument(span).await?))
    }
}

#[tonic::async_trait]
impl ScanService for Api {
    async fn scan_page(&self, request: Request<ScanPageRequest>) -> Reply<ScanPageResponse> {
        let stranger = Stranger::new(request.remote_addr(), request.metadata().as_ref())?;
        let scan = self
            .0
            .scan_page(&stranger, request.get_ref().url.clone())
            .instrument(paddock_shared::span_under!("", "submit"))
            .await?;
        Ok(Response::new(ScanPageResponse { scan: Some(scan) }))
    }

    async fn get_scan(&self, request: Request<GetScanRequest>) -> Reply<GetScanResponse> {
        Ok(Response::new(GetScanResponse { scan: Some(self.0.scan(&request.get_ref().id).await?) }))
    }
}
