//! Organisations, projects, keys, members and the audit trail.

use paddock_proto::{admin_service_server::AdminService, *};
use tonic::{Request, Response};

use super::{Api, Reply, paging};

/// One organisation's page looks at no more of the farm's trail than this.
const MAX_EVENTS_SCANNED: usize = 1000;

#[tonic::async_trait]
impl AdminService for Api {
    async fn get_caller(&self, request: Request<GetCallerRequest>) -> Reply<GetCallerResponse> {
        let (caller, _) = self.open(request)?;
        Ok(Response::new(GetCallerResponse { name: caller.name, grants: caller.grants, fork: caller.is_fork }))
    }

    async fn list_organisations(&self, request: Request<ListOrganisationsRequest>) -> Reply<ListOrganisationsResponse> {
        let (caller, _) = self.open(request)?;
        let organisations = self.0.directory.read().organisations().filter_map(|each| caller.view_of(each)).collect();
        Ok(Response::new(ListOrganisationsResponse { organisations }))
    }

    async fn create_organisation(
        &self,
        request: Request<CreateOrganisationRequest>,
    ) -> Reply<CreateOrganisationResponse> {
        let (caller, request) = self.open(request)?;
        let organisation = Some(self.0.create_organisation(&caller, &request.name).await?);
        Ok(Response::new(CreateOrganisationResponse { organisation }))
    }

    async fn delete_organisation(
        &self,
        request: Request<DeleteOrganisationRequest>,
    ) -> Reply<DeleteOrganisationResponse> {
        let (caller, request) = self.open(request)?;
        self.0.delete_organisation(&caller, &request.name).await?;
        Ok(Response::new(DeleteOrganisationResponse {}))
    }

    async fn set_domains(&self, request: Request<SetDomainsRequest>) -> Reply<SetDomainsResponse> {
        let (caller, SetDomainsRequest { organisation, domains }) = self.open(request)?;
        let organisation = Some(self.0.set_domains(&caller, &organisation, &domains.unwrap_or_default()).await?);
        Ok(Response::new(SetDomainsResponse { organisation }))
    }

    async fn create_project(&self, request: Request<CreateProjectRequest>) -> Reply<CreateProjectResponse> {
        let (caller, request) = self.open(request)?;
        let organisation = Some(self.0.create_project(&caller, &request.organisation, &request.name).await?);
        Ok(Response::new(CreateProjectResponse { organisation }))
    }

    async fn delete_project(&self, request: Request<DeleteProjectRequest>) -> Reply<DeleteProjectResponse> {
        let (caller, request) = self.open(request)?;
        let organisation = Some(self.0.delete_project(&caller, &request.organisation, &request.name).await?);
        Ok(Response::new(DeleteProjectResponse { organisation }))
    }

    async fn create_key(&self, request: Request<CreateKeyRequest>) -> Reply<CreateKeyResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.create_key(&caller, &request).await?))
    }

    async fn list_keys(&self, request: Request<ListKeysRequest>) -> Reply<ListKeysResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(ListKeysResponse { keys: self.0.list_keys(&caller, &request.organisation)? }))
    }

    async fn revoke_key(&self, request: Request<RevokeKeyRequest>) -> Reply<RevokeKeyResponse> {
        let (caller, request) = self.open(request)?;
        self.0.revoke_key(&caller, &request.id).await?;
        Ok(Response::new(RevokeKeyResponse {}))
    }

    async fn set_member(&self, request: Request<SetMemberRequest>) -> Reply<SetMemberResponse> {
        let (caller, request) = self.open(request)?;
        let member = Some(self.0.set_member(&caller, &request.member.unwrap_or_default()).await?);
        Ok(Response::new(SetMemberResponse { member }))
    }

    async fn list_members(&self, request: Request<ListMembersRequest>) -> Reply<ListMembersResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(ListMembersResponse { members: self.0.list_members(&caller, &request.organisation)? }))
    }

    async fn remove_member(&self, request: Request<RemoveMemberRequest>) -> Reply<RemoveMemberResponse> {
        let (caller, request) = self.open(request)?;
        self.0.remove_member(&caller, &request).await?;
        Ok(Response::new(RemoveMemberResponse {}))
    }

    async fn list_audit_events(&self, request: Request<ListAuditEventsRequest>) -> Reply<ListAuditEventsResponse> {
        let ((caller, request), directory) = (self.open(request)?, &self.0.directory);
        directory.catch_up().await?;
        let only = caller.survey(&directory.read(), &request.organisation)?;
        let (size, last) = (paging::size(request.page_size), directory.read().number);
        let (mut next, mut events) =
            (paging::number(&request.page_token)?.map_or(last, |next| next.min(last)), Vec::new());
        let end = next.saturating_sub(MAX_EVENTS_SCANNED as u32);
        while next > end && events.len() < size {
            let from = next.saturating_sub(size.max(50) as u32).max(end);
            let found = directory.events((from + 1..=next).rev()).await?;
            events
                .extend(found.into_iter().filter(|event| only.as_ref().is_none_or(|only| *only == event.organisation)));
            next = events.get(size).map_or(from, |first_left_out| first_left_out.number);
            events.truncate(size);
        }
        let next_page_token = if next > 0 { paging::token(&next.to_string()) } else { String::new() };
        Ok(Response::new(ListAuditEventsResponse { events, next_page_token }))
    }
}
