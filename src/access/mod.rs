//! Who may do what, and a record of what they did.
//!
//! Tokens are part of each snapshot, so checking one costs a hash and a lookup, and a revocation takes effect
//! with the commit that makes it.

mod audit;
mod policy;
pub mod tokens;

use std::{sync::Arc, time::SystemTime};

pub use audit::{Audit, AuditEntry};
pub use policy::{METHODS, Method, Need, Pace};

use crate::{
    engine::{Engine, Error, Result, Snapshot},
    store::{Digest, Id, Scope, TokenKind, TokenRecord},
};

#[derive(Clone)]
pub struct Caller {
    pub id: Id,
    pub token: Arc<TokenRecord>,
}

impl Caller {
    /// `authorization` is the header's value.
    pub fn authenticate(snapshot: &Snapshot, authorization: Option<&str>) -> Result<Self> {
        let bearer = authorization.and_then(|value| value.split_once(' '));
        let (_, secret) = bearer
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(Error::Unauthenticated("a token is needed; send it as \"authorization: Bearer TOKEN\""))?;
        let id = *snapshot.token_digests.get(&Digest::of(secret.trim().as_bytes())).ok_or(Self::UNKNOWN)?;
        let caller = Self { id, token: snapshot.tokens[&id].clone() };
        caller.check(snapshot).map(|()| caller)
    }

    const UNKNOWN: Error = Error::Unauthenticated("the token is not known here, or has been revoked");

    /// Whether the token is still good.
    pub fn check(&self, snapshot: &Snapshot) -> Result<()> {
        if !snapshot.tokens.contains_key(&self.id) {
            Err(Self::UNKNOWN)
        } else if self.token.expires.is_some_and(|time| time <= SystemTime::now()) {
            Err(Error::Unauthenticated("the token has expired"))
        } else {
            Ok(())
        }
    }

    /// Waits until the token is no longer good, or can no longer be checked, and says why.
    pub async fn lapse(&self, engine: &Engine) -> Error {
        let mut snapshots = engine.subscribe();
        loop {
            if let Err(error) = engine.snapshot().and_then(|snapshot| self.check(&snapshot)) {
                return error;
            }
            // Expiry and staleness come with time, not with a commit.
            let _ = tokio::time::timeout(std::time::Duration::from_millis(500), snapshots.changed()).await;
        }
    }

    pub fn authorize(&self, need: Need) -> Result<()> {
        let scope = match (need, self.token.kind) {
            (Need::SignInCode, TokenKind::SignIn { .. }) => return Ok(()),
            (Need::SignInCode, _) | (_, TokenKind::SignIn { .. }) => {
                return Err(Error::Denied("SignIn takes a sign-in code, and no other call does".into()));
            }
            (Need::Everywhere(_), _) if !self.token.collections.is_empty() => {
                return Err(Error::Denied("this needs a token that covers every collection".into()));
            }
            (Need::Scope(scope) | Need::Everywhere(scope), _) => scope,
        };
        if self.token.scope < scope {
            let name = |scope: Scope| format!("{scope:?}").to_lowercase();
            let (needed, held) = (name(scope), name(self.token.scope));
            return Err(Error::Denied(format!("this needs the {needed} scope, and the token has {held}")));
        }
        Ok(())
    }

    pub fn covers(&self, collection: &str) -> bool {
        self.token.collections.is_empty() || self.token.collections.iter().any(|name| name == collection)
    }

    /// Whether the caller may learn who is enrolled, beyond who has been matched.
    pub fn sees_gallery(&self) -> bool {
        self.token.scope >= Scope::Enroll
    }
}
