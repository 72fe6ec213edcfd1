//! The Recognition service.

mod frames;
mod sightings;

use tonic::{Request, Response, Streaming};

use super::{
    Api,
    call::{Answers, Call, Reply},
    convert::{parse, show},
};
use crate::{
    eigen::Tone,
    engine::{Collection, Error, Input, Query, Recognised, Result, names},
    limits,
    proto::{self, recognition_server::Recognition, reconstruct_request::Source},
};

const DEFAULT_TOP: usize = 3;

#[tonic::async_trait]
impl Recognition for Api {
    async fn project(&self, request: Request<proto::ProjectRequest>) -> Reply<proto::ProjectResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?;
        let face =
            self.engine.project(&collection, Input::Encoded(request.image), request.include_chip).await?;
        call.count(Some(collection.id));
        Ok(Response::new(proto::ProjectResponse {
            model: face.model.to_string(),
            weights: face.projection.weights,
            residual: face.projection.residual,
            template: face.template,
            tone: face.projection.tone.map(|Tone { mean, deviation }| proto::Tone { mean, deviation }),
            r#box: face.bounds.map(show::bounds),
            chip: face.chip_png.unwrap_or_default().into(),
        }))
    }

    async fn reconstruct(
        &self,
        request: Request<proto::ReconstructRequest>,
    ) -> Reply<proto::ReconstructResponse> {
        let (call, request) = self.begin(request)?;
        let (collection, components) =
            (call.collection(&request.collection)?, request.components.map(|it| it as usize));
        let picture = match request.source.ok_or_else(|| Error::Invalid("give an image or weights".into()))? {
            Source::Image(image) => {
                self.engine.reconstruct_image(&collection, Input::Encoded(image), components).await
            }
            Source::Weights(weights) if weights.model.is_empty() => {
                Err(Error::Invalid("weights need the id of their model, as Project gave it".into()))
            }
            Source::Weights(proto::Weights { model, values, tone }) => {
                let model = model.parse().map_err(|_| Error::ModelGone(model))?;
                let tone = tone.map(|proto::Tone { mean, deviation }| Tone { mean, deviation });
                self.engine.reconstruct_weights(&collection, model, values, tone, components).await
            }
        }?;
        call.count(Some(collection.id));
        Ok(Response::new(proto::ReconstructResponse {
            model: picture.model.to_string(),
            png: picture.png.into(),
            components: picture.components as u32,
            error: picture.error,
        }))
    }

    async fn identify(&self, request: Request<proto::IdentifyRequest>) -> Reply<proto::IdentifyResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection_or_empty(&request.collection)?;
        let top = if request.top == 0 { DEFAULT_TOP } else { request.top as usize };
        Error::check_limit("candidates", top, limits::CANDIDATES)?;
        let query = Query { top, threshold: own_threshold(&call, collection.as_deref(), request.threshold)? };
        let answer = self.engine.identify(collection.clone(), Input::Encoded(request.image), query).await?;
        Ok(Response::new(proto::IdentifyResponse {
            model: collection.as_deref().map(show::model_id).unwrap_or_default(),
            faces: self.report(&call, collection.as_deref(), &answer.faces),
            notes: answer.notes,
        }))
    }

    async fn verify(&self, request: Request<proto::VerifyRequest>) -> Reply<proto::VerifyResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?;
        let person = collection.person(&names::name("person", &request.person)?)?.id;
        let threshold = own_threshold(&call, Some(&collection), request.threshold)?;
        let answer =
            self.engine.verify(collection.clone(), person, Input::Encoded(request.image), threshold).await?;
        let distance = answer.face.candidates.first().map_or(f32::MAX, |hit| hit.distance);
        let mut face = self.report(&call, Some(&collection), &[answer.face]).remove(0);
        Ok(Response::new(proto::VerifyResponse {
            model: show::model_id(&collection),
            decision: face.decision,
            distance,
            threshold: face.threshold,
            residual: face.residual,
            face: face.candidates.pop().unwrap_or_default().face,
            labels: face.labels,
            r#box: face.r#box,
            notes: answer.notes,
        }))
    }

    type IdentifyStreamStream = Answers<proto::IdentifyStreamResponse>;

    async fn identify_stream(
        &self,
        request: Request<Streaming<proto::IdentifyStreamRequest>>,
    ) -> Reply<Self::IdentifyStreamStream> {
        let (call, frames) = self.begin(request)?;
        frames::serve(self.clone(), call, frames)
    }

    type WatchMatchesStream = Answers<proto::WatchMatchesResponse>;

    async fn watch_matches(
        &self,
        request: Request<proto::WatchMatchesRequest>,
    ) -> Reply<Self::WatchMatchesStream> {
        let (call, request) = self.begin(request)?;
        sightings::watch(self, call, request).await
    }

    async fn list_sightings(
        &self,
        request: Request<proto::ListSightingsRequest>,
    ) -> Reply<proto::ListSightingsResponse> {
        let (call, request) = self.begin(request)?;
        Ok(Response::new(sightings::list(self, &call, request).await?))
    }
}

impl Api {
    /// Counts one identification, and shows its faces as far as the caller may see them.
    fn report(
        &self,
        call: &Call,
        collection: Option<&Collection>,
        faces: &[Recognised],
    ) -> Vec<proto::IdentifiedFace> {
        call.count(collection.map(|collection| collection.id));
        faces.iter().for_each(|face| self.metrics.decision(face.decision));
        faces.iter().map(|face| show::recognised(collection, face, call.caller.sees_gallery())).collect()
    }
}

/// A threshold high enough makes every face a match, and so would name people who only resemble it.
fn own_threshold(call: &Call, collection: Option<&Collection>, asked: Option<f32>) -> Result<Option<f32>> {
    let (asked, usual) = (parse::threshold(asked)?, collection.and_then(|it| it.threshold.as_ref()));
    match asked.zip(usual) {
        Some((asked, usual)) if asked > usual.value && !call.caller.sees_gallery() => Err(Error::Denied(
            format!("the identify scope may lower the threshold, but not raise it above {}", usual.value),
        )),
        _ => Ok(asked),
    }
}
