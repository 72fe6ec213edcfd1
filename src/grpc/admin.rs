//! The Admin service.

use std::{collections::BTreeMap, time::SystemTime};

use tonic::{Request, Response};

use super::{
    Api,
    call::{Answers, Reply},
    convert::{parse, show},
    paging::{self, Page},
};
use crate::{
    access::{AuditEntry, tokens},
    engine::{Error, Result, Snapshot, Written, names},
    limits,
    proto::{self, admin_server::Admin},
    store::{Log, Scope, backup},
};

#[tonic::async_trait]
impl Admin for Api {
    async fn create_token(
        &self,
        request: Request<proto::CreateTokenRequest>,
    ) -> Reply<proto::CreateTokenResponse> {
        let (call, request) = self.begin(request)?;
        let scope = match parse::choice("scope", request.scope)? {
            proto::Scope::Identify => Scope::Identify,
            proto::Scope::Enroll => Scope::Enroll,
            proto::Scope::Admin => Scope::Admin,
            proto::Scope::Unspecified => {
                Err(Error::Invalid("give the scope: identify, enroll or admin".into()))?
            }
        };
        Error::check_limit(
            "collections for one token",
            request.collections.len(),
            limits::COLLECTIONS_PER_TOKEN,
        )?;
        let collections =
            request.collections.iter().map(|name| names::collection(name)).collect::<Result<_>>()?;
        let (name, expires) = (names::name("token", &request.name)?, parse::expiry(request.expire_time)?);
        let Written { value: issued, snapshot } =
            tokens::create(&self.engine, name, scope, collections, expires).await?;
        call.audit(None, [issued.id]);
        let token = Some(show::token(issued.id, &issued.record));
        Ok(Response::new(proto::CreateTokenResponse {
            token,
            secret: issued.secret,
            revision: snapshot.revision,
        }))
    }

    async fn list_tokens(
        &self,
        request: Request<proto::ListTokensRequest>,
    ) -> Reply<proto::ListTokensResponse> {
        let (call, request) = self.begin(request)?;
        let (snapshot, page) =
            (call.snapshot()?, Page::<String>::new(request.page_size, &request.page_token)?);
        let named = snapshot.tokens.iter().filter(|(_, token)| token.parent().is_none());
        let by_name: BTreeMap<_, _> = named.map(|(&id, token)| (token.name.clone(), (id, token))).collect();
        let rest =
            by_name.range(page.rest()).map(|(name, (id, token))| (name.clone(), show::token(*id, token)));
        let (tokens, next_page_token) = page.take(rest);
        Ok(Response::new(proto::ListTokensResponse { tokens, next_page_token }))
    }

    async fn revoke_token(
        &self,
        request: Request<proto::RevokeTokenRequest>,
    ) -> Reply<proto::RevokeTokenResponse> {
        let (call, request) = self.begin(request)?;
        let written = tokens::revoke(&self.engine, names::name("token", &request.name)?).await?;
        call.audit(None, [written.value]);
        Ok(Response::new(proto::RevokeTokenResponse { revision: written.snapshot.revision }))
    }

    async fn create_sign_in(
        &self,
        request: Request<proto::CreateSignInRequest>,
    ) -> Reply<proto::CreateSignInResponse> {
        let (call, _) = self.begin(request)?;
        let Written { value: code, snapshot } =
            tokens::create_sign_in(&self.engine, call.caller.clone()).await?;
        call.audit(None, [code.id]);
        Ok(Response::new(proto::CreateSignInResponse { code: code.secret, revision: snapshot.revision }))
    }

    async fn sign_in(&self, request: Request<proto::SignInRequest>) -> Reply<proto::SignInResponse> {
        let (call, _) = self.begin(request)?;
        let Written { value: session, snapshot } = tokens::sign_in(&self.engine, call.caller.clone()).await?;
        call.audit(None, [session.id]);
        Ok(Response::new(proto::SignInResponse { secret: session.secret, revision: snapshot.revision }))
    }

    async fn sign_out(&self, request: Request<proto::SignOutRequest>) -> Reply<proto::SignOutResponse> {
        let (call, _) = self.begin(request)?;
        let revision = tokens::sign_out(&self.engine, call.caller.clone()).await?.snapshot.revision;
        call.audit(None, [call.caller.id]);
        Ok(Response::new(proto::SignOutResponse { revision }))
    }

    async fn list_audit(&self, request: Request<proto::ListAuditRequest>) -> Reply<proto::ListAuditResponse> {
        let (call, request) = self.begin(request)?;
        let (page, since) =
            (Page::<u64>::new(request.page_size, &request.page_token)?, parse::time(request.since)?);
        let after = match page.after {
            Some(after) => after,
            None => {
                // On a full disk, what was written before can still be read.
                let _ = self.audit.flush().await;
                self.engine.journal().seek(Log::Audit, since.unwrap_or(SystemTime::UNIX_EPOCH)).await?
            }
        };
        let (read, snapshot) =
            (self.engine.journal().read(Log::Audit, after, page.size).await?, call.snapshot()?);
        let entries =
            read.entries.iter().filter_map(|entry| self.engine.vault().open_entry::<AuditEntry>(entry));
        let entries =
            entries.filter(|entry| Some(entry.time) >= since).map(|entry| audit_entry(&snapshot, entry));
        let next = read.entries.last().map(|entry| entry.cursor).filter(|&cursor| cursor < read.last);
        Ok(Response::new(proto::ListAuditResponse {
            entries: entries.collect(),
            next_page_token: paging::token(next),
        }))
    }

    type BackupStream = Answers<proto::BackupResponse>;

    async fn backup(&self, request: Request<proto::BackupRequest>) -> Reply<Self::BackupStream> {
        let (call, proto::BackupRequest { include_key }) = self.begin(request)?;
        call.audit(None, []);
        let engine = self.engine.clone();
        let key = if include_key {
            "The archive holds the master key, so whoever has it can read every face and act as admin."
        } else {
            "Restoring will need the master key (master.key in the data folder, or the --key-file). Keep a copy \
             of it, apart from the archive."
        };
        let write = |out| async move {
            let missing =
                engine.blocking(move |engine| Ok(backup::write(engine.vault(), include_key, out)?)).await?;
            let missing = missing
                .iter()
                .take(20)
                .map(|place| format!("{place} is damaged or missing, and is not in the archive."));
            Ok(std::iter::once(key.to_owned()).chain(missing).collect())
        };
        call.download(write, |data, notes| proto::BackupResponse { data, notes })
    }
}

fn audit_entry(snapshot: &Snapshot, entry: AuditEntry) -> proto::AuditEntry {
    let token = entry.token.and_then(|id| snapshot.tokens.get(&id));
    let collection = entry.collection.and_then(|id| snapshot.collections.get(&id));
    proto::AuditEntry {
        time: Some(entry.time.into()),
        action: entry.action,
        denied: entry.denied,
        token: show::id(entry.token),
        token_name: token.map(|token| token.name.clone()).unwrap_or_default(),
        collection: show::id(entry.collection),
        collection_name: collection.map(|collection| collection.record.name.clone()).unwrap_or_default(),
        subjects: entry.subjects.iter().map(ToString::to_string).collect(),
        count: entry.count,
    }
}
