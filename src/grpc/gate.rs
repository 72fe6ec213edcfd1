//! The way in for every call, as gRPC or as JSON: token, revision, limits, and then the log and metrics.

use std::time::Instant;

use http::{HeaderMap, Request, Response, header::AUTHORIZATION};
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;
use tracing::Instrument;

use super::{
    Api,
    call::Admitted,
    meter::{Meter, Receipts},
};
use crate::{
    access::{Caller, Method, Need, Pace},
    engine::{Error, Result},
    limits,
    proto::{LATEST, MIN_REVISION, REVISION},
    store::Scope,
    web,
};

pub struct Gate {
    api: Api,
    routes: Routes,
    meter: Meter,
}

impl Gate {
    /// `upload_memory` is the bytes of request messages that may be in memory at once.
    pub fn new(api: Api, upload_memory: usize) -> Self {
        Self { routes: api.routes(), api, meter: Meter::new(upload_memory) }
    }

    pub async fn call(&self, request: Request<Body>) -> Response<Body> {
        let grpc = web::is_grpc(request.headers());
        let refuse = |status: Status| if grpc { status.into_http() } else { web::error(&status) };
        let Some(method) = Method::find(request.uri().path()) else {
            return web::no_such_call(request.headers());
        };
        let span = tracing::info_span!("call", method = method.name(), token = tracing::field::Empty);
        let (started, mut caller) = (Instant::now(), None);
        let limit = match method.pace {
            Pace::Frequent | Pace::Brief => limits::REQUEST_TIME,
            Pace::Long | Pace::Write | Pace::Upload => limits::LONG_REQUEST_TIME,
        };
        let answer = self.answer(method, grpc, request, &mut caller).instrument(span.clone());
        let answer = tokio::time::timeout(limit, answer).await;
        let answer = answer.unwrap_or_else(|_| Err(Error::TimedOut { what: "the call", limit }.into()));
        let mut response = answer.unwrap_or_else(refuse);

        let code = response.extensions().get::<Status>().map_or(Code::Ok, Status::code);
        if matches!(code, Code::Unauthenticated | Code::PermissionDenied) {
            self.api.audit.count_denial(method.name(), caller.as_ref());
        } else if let Ok(snapshot) = self.api.engine.snapshot()
            && caller.is_some()
        {
            // Without a caller the requested revision was not reached, and a retry must not settle for this one.
            response.headers_mut().insert(REVISION, snapshot.revision.into());
        }
        let took = started.elapsed();
        self.api.metrics.call(method.name(), &format!("{code:?}"), took);
        if code == Code::Ok && method.pace == Pace::Frequent {
            tracing::debug!(parent: &span, ?code, ?took, "answered");
        } else {
            tracing::info!(parent: &span, ?code, ?took, "answered");
        }
        response
    }

    /// The metrics name every collection and camera, so they need a token that covers them all.
    pub async fn metrics(&self, headers: &HeaderMap) -> Response<Body> {
        let render = async {
            self.authenticate(headers).await?.authorize(Need::Everywhere(Scope::Identify))?;
            Ok(self.api.metrics.render(&*self.api.engine.snapshot()?, self.api.engine.training_counts()))
        };
        match render.await {
            Ok(text) => {
                let mut response = Response::new(Body::new(text));
                let format = http::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
                response.headers_mut().insert(http::header::CONTENT_TYPE, format);
                response
            }
            Err(error) => {
                if matches!(error, Error::Unauthenticated(_) | Error::Denied(_)) {
                    self.api.audit.count_denial("Metrics", None);
                }
                web::error(&error.into())
            }
        }
    }

    /// No byte of the body is read before the caller is known to be allowed.
    async fn answer(
        &self,
        method: &'static Method,
        grpc: bool,
        request: Request<Body>,
        known: &mut Option<Caller>,
    ) -> Result<Response<Body>, Status> {
        let (mut head, body) = request.into_parts();
        let caller = known.insert(self.authenticate(&head.headers).await?).clone();
        tracing::Span::current().record("token", tracing::field::display(caller.id));
        caller.authorize(method.need)?;

        let receipts = Receipts::default();
        head.extensions.insert(Admitted { caller, method, receipts: receipts.clone() });
        let body = match grpc {
            true => self.meter.grpc(body, method, receipts.clone()),
            false => self.meter.http(body, &receipts).await?,
        };
        let (request, routes) = (Request::from_parts(head, body), self.routes.clone());
        let handle = async move {
            let _until_answered = receipts;
            if grpc {
                let Ok(response) = routes.oneshot(request).await;
                response
            } else {
                web::transcode(request, routes).await
            }
        };
        match method.pace {
            Pace::Write => Ok(tokio::spawn(handle.in_current_span()).await.map_err(|_| Error::Panicked)?),
            _ => Ok(handle.await),
        }
    }

    /// The revision comes first, since the token may be newer than this replica's snapshot.
    async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let authorization = text(AUTHORIZATION.as_str());
        let reached = match text(MIN_REVISION).filter(|_| authorization.is_some()) {
            None => Ok(()),
            Some(LATEST) => self.api.engine.reach(None).await,
            Some(number) => match number.parse() {
                Ok(revision) => self.api.engine.reach(Some(revision)).await,
                Err(_) => Err(Error::Invalid(format!("{MIN_REVISION} must be a number or \"{LATEST}\""))),
            },
        };
        match (Caller::authenticate(&*self.api.engine.snapshot()?, authorization), reached) {
            (Err(refusal), Err(Error::RevisionAhead { .. })) => Err(refusal),
            (caller, reached) => reached.and(caller),
        }
    }
}
