//! `tokens`.

use anyhow::Result;
use prost_types::Timestamp;
use serde_json::json;

use super::json;
use super::session::{PAGE_SIZE, Session, all_pages};
use super::values::{self, Word, local_time};
use crate::proto::{self, Scope, Token};

#[derive(clap::Subcommand)]
pub enum Tokens {
    /// Make a token and print it, this once
    Create {
        name: String,
        /// What it may do; each scope includes the ones before it
        #[arg(long, value_parser = Scope::parser())]
        scope: i32,
        /// The collections that it may use, as does --collection for one [default: all]
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        collections: Vec<String>,
        /// End it after a duration (30d) or at a time (2030-01-31)
        #[arg(long, value_name = "WHEN", value_parser = values::parse_future)]
        expires: Option<Timestamp>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token, and the streams that use it
    Revoke { name: String },
}

impl Tokens {
    /// `tokens create --collection NAME` reads as a limit, so it is one.
    pub fn limit_to(&mut self, collection: Option<String>) {
        if let Self::Create { collections, .. } = self {
            collections.extend(collection);
        }
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let (out, mut admin) = (&session.out, session.client.admin());
        match self {
            Self::Create { name, scope, collections, expires } => {
                let request = proto::CreateTokenRequest { name, scope, collections, expire_time: expires };
                let response = admin.create_token(request).await?.into_inner();
                let token = response.token.unwrap_or_default();
                let mut record = json::token(&token);
                record["token"] = response.secret.as_str().into();
                // Only the secret goes to standard output, so that a shell can capture it.
                out.result(record, &response.secret)?;
                out.notes([format!(
                    "the token {} has the {} scope on {}; keep it now, as it cannot be shown again",
                    token.name,
                    Scope::word(token.scope),
                    reach(&token)
                )]);
                Ok(())
            }
            Self::List => {
                let tokens = all_pages(async |page_token| {
                    let page = admin
                        .list_tokens(proto::ListTokensRequest { page_size: PAGE_SIZE, page_token })
                        .await?;
                    Ok(page.map(|page| (page.tokens, page.next_page_token)))
                })
                .await?;
                let header = ["NAME", "SCOPE", "COLLECTIONS", "CREATED", "EXPIRES"];
                out.list(&tokens, "There are no tokens.", json::token, &header, |token| {
                    let (created, expires) = (local_time(&token.create_time), local_time(&token.expire_time));
                    vec![token.name.clone(), Scope::word(token.scope).into(), reach(token), created, expires]
                })
            }
            Self::Revoke { name } => {
                admin.revoke_token(proto::RevokeTokenRequest { name: name.clone() }).await?;
                out.result(
                    json!({ "name": name, "revoked": true }),
                    format_args!("Revoked the token {name}."),
                )
            }
        }
    }
}

fn reach(token: &Token) -> String {
    if token.collections.is_empty() { "all collections".to_owned() } else { token.collections.join(", ") }
}
