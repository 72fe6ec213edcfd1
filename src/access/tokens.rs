//! Making and revoking tokens. Only a token's hash is stored.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::Caller;
use crate::{
    engine::{Engine, Error, Result, Snapshot, Written},
    store::{Batch, Digest, Id, Key, Record, Scope, TokenKind, TokenRecord},
};

/// The token that the daemon writes to its data folder.
const ADMIN: &str = "admin";
const SIGN_IN_LIFE: Duration = Duration::from_secs(5 * 60);
const SESSION_LIFE: Duration = Duration::from_secs(12 * 60 * 60);

pub struct Issued {
    pub id: Id,
    pub record: TokenRecord,
    pub secret: String,
}

impl Issued {
    fn new(id: Id, key: &Key, name: &str, scope: Scope) -> Self {
        let secret = format!("efd_{}", key.to_hex());
        let record = TokenRecord {
            name: name.into(),
            digest: Digest::of(secret.as_bytes()),
            kind: TokenKind::Named,
            scope,
            collections: Vec::new(),
            created: SystemTime::now(),
            expires: None,
        };
        Self { id, record, secret }
    }

    /// One with the rights of `parent`, which it does not outlive.
    fn child(parent: &TokenRecord, kind: TokenKind, life: Duration) -> Self {
        let mut child = Self::new(Id::random(), &Key::random(), &parent.name, parent.scope);
        let end = SystemTime::now() + life;
        child.record.expires = Some(parent.expires.map_or(end, |time| time.min(end)));
        child.record.collections.clone_from(&parent.collections);
        child.record.kind = kind;
        child
    }

    fn store(self, deleted: Vec<Id>) -> Result<(Batch<'static>, Self)> {
        Ok((
            Batch {
                records: vec![(self.id, Record::Token(self.record.clone()))],
                deleted,
                ..Batch::default()
            },
            self,
        ))
    }
}

impl TokenRecord {
    pub fn parent(&self) -> Option<Id> {
        match self.kind {
            TokenKind::Named => None,
            TokenKind::SignIn { parent } | TokenKind::Session { parent } => Some(parent),
        }
    }
}

fn find(snapshot: &Snapshot, name: &str) -> Option<Id> {
    snapshot
        .tokens
        .iter()
        .find(|(_, token)| token.kind == TokenKind::Named && token.name == name)
        .map(|(&id, _)| id)
}

/// The admin token, made if there is none. Its secret is derived from the master key, so every replica, and a
/// restored store, can write it out again; revoking it and restarting makes a new one.
pub async fn admin(engine: &Arc<Engine>) -> Result<String> {
    let master = engine.vault().master().clone();
    let written = engine.write(move |snapshot| {
        let existing = find(snapshot, ADMIN);
        let id = existing.unwrap_or_else(Id::random);
        let token = Issued::new(id, &master.derive(format!("token {id}").as_bytes()), ADMIN, Scope::Admin);
        if existing.is_some() { Ok((Batch::default(), token)) } else { token.store(Vec::new()) }
    });
    Ok(written.await?.value.secret)
}

pub async fn create(
    engine: &Arc<Engine>,
    name: String,
    scope: Scope,
    collections: Vec<String>,
    expires: Option<SystemTime>,
) -> Result<Written<Issued>> {
    let written = engine.write(move |snapshot| {
        if name == ADMIN || find(snapshot, &name).is_some() {
            return Err(Error::Exists { kind: "token", name: name.clone() });
        }
        let mut token = Issued::new(Id::random(), &Key::random(), &name, scope);
        (token.record.collections, token.record.expires) = (collections.clone(), expires);
        token.store(Vec::new())
    });
    written.await
}

pub async fn revoke(engine: &Arc<Engine>, name: String) -> Result<Written<Id>> {
    let written = engine.write(move |snapshot| {
        let id = find(snapshot, &name).ok_or_else(|| Error::not_found("token", &name))?;
        let children =
            snapshot.tokens.iter().filter(|(_, token)| token.parent() == Some(id)).map(|(&id, _)| id);
        Ok((Batch { deleted: children.chain([id]).collect(), ..Batch::default() }, id))
    });
    written.await
}

/// Also clears away the codes and sessions that have run out.
pub async fn create_sign_in(engine: &Arc<Engine>, caller: Caller) -> Result<Written<Issued>> {
    let written = engine.write(move |snapshot| {
        caller.check(snapshot)?;
        if caller.token.kind != TokenKind::Named {
            return Err(Error::Denied("a console session cannot start another".into()));
        }
        let now = Some(SystemTime::now());
        let spent =
            snapshot.tokens.iter().filter(|(_, token)| token.parent().is_some() && token.expires <= now);
        let code = Issued::child(&caller.token, TokenKind::SignIn { parent: caller.id }, SIGN_IN_LIFE);
        code.store(spent.map(|(&id, _)| id).collect())
    });
    written.await
}

/// The code is deleted by the commit that makes the session, so it works once.
pub async fn sign_in(engine: &Arc<Engine>, code: Caller) -> Result<Written<Issued>> {
    let written = engine.write(move |snapshot| {
        code.check(snapshot)?;
        let parent = code.token.parent().and_then(|id| Some((id, snapshot.tokens.get(&id)?)));
        let (parent, record) = parent.ok_or(Caller::UNKNOWN)?;
        Issued::child(record, TokenKind::Session { parent }, SESSION_LIFE).store(vec![code.id])
    });
    written.await
}

pub async fn sign_out(engine: &Arc<Engine>, caller: Caller) -> Result<Written<()>> {
    if caller.token.kind == TokenKind::Named {
        return Err(Error::Unsuitable("only a console session signs out; revoke any other token".into()));
    }
    engine.write(move |_| Ok((Batch { deleted: vec![caller.id], ..Batch::default() }, ()))).await
}
