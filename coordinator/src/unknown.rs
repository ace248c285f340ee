//! Effects that may or may not have happened: who sees them, and who decides.

use futures::future::try_join_all;
use paddock_proto::*;
use paddock_shared::Failure;

use crate::{
    Farm,
    api::paging,
    auth::Caller,
    state::{Entry, Index},
};

const MAX_DECISION_BYTES: usize = 2000;

impl Farm {
    /// An operator gets the whole farm's, and anyone else their organisation's.
    pub async fn list_unknown_effects(
        &self,
        caller: &Caller,
        request: &ListUnknownEffectsRequest,
    ) -> Result<ListUnknownEffectsResponse, Failure> {
        let owner = if caller.is_operator() { "" } else { caller.own_organisation()? };
        let (size, after) = (paging::size(request.page_size), paging::position(&request.page_token)?);
        let page = self.state.scan(Index::OldestUnknown(owner), &after, size).await?;
        let ids: Vec<&str> = page.iter().map(|(id, _)| id.as_str()).collect();
        let entries = self.state.read_unknown(&ids).await?;
        let seen = ids
            .iter()
            .filter_map(|id| entries.get(*id))
            .filter(|entry| caller.is_operator() || caller.sees(&entry.scope()));
        let lookups: Vec<_> = seen.map(|entry| self.with_evidence(caller, entry)).collect();
        let next_page_token = page.get(size - 1).map(|(_, position)| paging::token(position)).unwrap_or_default();
        Ok(ListUnknownEffectsResponse { effects: try_join_all(lookups).await?, next_page_token })
    }

    async fn unknown_entry(&self, caller: &Caller, id: &str) -> Result<Entry, Failure> {
        let entry = self.state.read_unknown(&[id]).await?.remove(id);
        entry.filter(|entry| caller.is_operator() || caller.sees(&entry.scope())).ok_or_else(|| {
            let message = "no unknown effect has this id; `paddock effects list` shows those that are left";
            Failure::new(Reason::NotFound, message)
        })
    }

    pub async fn unknown_effect(&self, caller: &Caller, id: &str) -> Result<UnknownEffect, Failure> {
        self.with_evidence(caller, &self.unknown_entry(caller, id).await?).await
    }

    async fn with_evidence(&self, caller: &Caller, entry: &Entry) -> Result<UnknownEffect, Failure> {
        let records = async {
            self.records(&entry.run, &self.find_run(caller, &entry.run).await?.record_attempts, 0, usize::MAX).await
        };
        let records = match records.await {
            Err(failure) if failure.reason == Reason::NotFound => Vec::new(),
            records => records?,
        };
        let own = records.iter().find(|record| record.effect.as_ref().is_some_and(|effect| effect.id == entry.id));
        let evidence = own.or_else(|| records.iter().rfind(|record| record.step <= entry.step)).cloned();
        let entry = as_shown(caller, entry.clone());
        let effect = Some(entry.to_effect());
        let Entry { effect_key, organisation, project, .. } = entry;
        Ok(UnknownEffect { effect, effect_key, evidence, organisation, project })
    }

    pub async fn resolve_effect(&self, caller: &Caller, request: &ResolveEffectRequest) -> Result<Effect, Failure> {
        let ResolveEffectRequest { id, happened, by, why } = request;
        let happened = happened.ok_or_else(|| Failure::invalid("`happened` is missing; say true or false"))?;
        if [by, why].iter().any(|text| text.trim().is_empty() || text.len() > MAX_DECISION_BYTES) {
            let message = format!("a decision needs `by` and `why`, of at most {MAX_DECISION_BYTES} bytes each");
            return Err(Failure::invalid(message));
        }
        let entry = self.unknown_entry(caller, id).await?;
        caller.may_resolve(&entry.scope())?;
        let finding = if happened { "happened" } else { "did not happen" };
        let detail = format!("{id} of run {} {finding}, says {by}: {why}", entry.run);
        self.audit(caller, "effect.resolve", &entry.organisation, &detail).await?;
        Ok(as_shown(caller, self.state.resolve(id, happened, by, why).await?).to_effect())
    }
}

/// An operator from outside the organisation learns that there is an effect, and not what it is about.
fn as_shown(caller: &Caller, entry: Entry) -> Entry {
    if caller.sees(&entry.scope()) {
        entry
    } else {
        Entry { action: String::new(), effect_key: String::new(), ..entry }
    }
}
