//! The operators' API.

use futures::future::try_join_all;
use paddock_proto::{operator_service_server::OperatorService, *};
use paddock_shared::Failure;
use tonic::{Request, Response};

use super::{Api, Reply, paging};
use crate::{
    Farm,
    state::{Entry, Index},
};

const MAX_DECISION_BYTES: usize = 2000;

#[tonic::async_trait]
impl OperatorService for Api {
    async fn list_unknown_effects(
        &self,
        request: Request<ListUnknownEffectsRequest>,
    ) -> Reply<ListUnknownEffectsResponse> {
        let size = paging::size(request.get_ref().page_size);
        let after = paging::position(&request.get_ref().page_token)?;
        let page = self.0.state.scan(Index::UnknownOldestFirst, &after, size).await?;
        let ids: Vec<&str> = page.iter().map(|(id, _)| id.as_str()).collect();
        let entries = self.0.state.read_unknown(&ids).await?;
        let lookups: Vec<_> =
            ids.iter().filter_map(|id| entries.get(*id)).map(|entry| with_evidence(&self.0, entry)).collect();
        let next_page_token = page.get(size - 1).map(|(_, position)| paging::token(position)).unwrap_or_default();
        Ok(Response::new(ListUnknownEffectsResponse { effects: try_join_all(lookups).await?, next_page_token }))
    }

    async fn resolve_effect(&self, request: Request<ResolveEffectRequest>) -> Reply<ResolveEffectResponse> {
        let ResolveEffectRequest { id, happened, by, why } = request.get_ref();
        let happened = happened.ok_or_else(|| Failure::invalid("`happened` is missing; say true or false"))?;
        if [by, why].iter().any(|text| text.trim().is_empty() || text.len() > MAX_DECISION_BYTES) {
            return Err(Failure::invalid(format!(
                "a decision needs `by` and `why`, of at most {MAX_DECISION_BYTES} bytes each"
            ))
            .into());
        }
        let entry = self.0.state.resolve(id, happened, by, why).await?;
        tracing::info!(effect = id, run = entry.run, happened, by, why, "an unknown effect was resolved");
        Ok(Response::new(ResolveEffectResponse { effect: Some(entry.to_effect()) }))
    }
}

async fn with_evidence(farm: &Farm, entry: &Entry) -> Result<UnknownEffect, Failure> {
    let records =
        async { farm.records(&entry.run, &farm.find_run(&entry.run).await?.record_attempts, 0, usize::MAX).await };
    let records = match records.await {
        Err(failure) if failure.reason == Reason::NotFound => Vec::new(),
        records => records?,
    };
    let own = records.iter().find(|record| record.effect.as_ref().is_some_and(|effect| effect.id == entry.id));
    let evidence = own.or_else(|| records.iter().rfind(|record| record.step <= entry.step)).cloned();
    Ok(UnknownEffect { effect: Some(entry.to_effect()), effect_key: entry.effect_key.clone(), evidence })
}
