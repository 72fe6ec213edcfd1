//! The Models service.

use std::sync::Arc;

use tokio::sync::watch;
use tonic::{Request, Response, Streaming};

use super::{
    Api,
    call::{Answers, Call, Reply},
    convert::{parse, show},
    paging::{self, Page},
};
use crate::{
    engine::{Collection, Error, ExportFormat, Progress, Result, Trained},
    exchange::Syntax,
    limits,
    model::Model,
    proto::{self, models_server::Models, train_response::Event},
    store::Id,
    vision::Size,
};

/// Keeps a page of eigenfaces within the 4 MiB that clients accept by default.
const IMAGE_PAGE_BYTES: usize = 3 << 20;

#[tonic::async_trait]
impl Models for Api {
    type TrainStream = Answers<proto::TrainResponse>;

    async fn train(&self, request: Request<proto::TrainRequest>) -> Reply<Self::TrainStream> {
        let (call, request) = self.begin(request)?;
        let (collection, engine) = (call.collection(&request.collection)?.id, self.engine.clone());
        let change = parse::settings(request.settings.unwrap_or_default(), request.reset)?;
        let (progress, mut reports) = watch::channel(Progress::default());
        let message = |event| proto::TrainResponse { event: Some(event) };
        call.clone().answers(async_stream::stream! {
            let mut training = std::pin::pin!(engine.train(collection, change, progress));
            let trained = loop {
                tokio::select! {
                    trained = &mut training => break trained,
                    Ok(()) = reports.changed() => {
                        let Progress { stage, fraction } = *reports.borrow_and_update();
                        yield Ok(message(Event::Progress(proto::TrainProgress { stage: stage.into(), fraction })));
                    }
                }
            };
            yield trained.map(|trained| message(Event::Result(published(&call, trained)))).map_err(Into::into);
        })
    }

    async fn get_model(&self, request: Request<proto::GetModelRequest>) -> Reply<proto::GetModelResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?;
        let (id, model) = self.named_model(&collection, &request.model).await?;
        let model = Some(show::model(&collection, id, &collection.models[&id], &model));
        Ok(Response::new(proto::GetModelResponse { model }))
    }

    async fn list_models(
        &self,
        request: Request<proto::ListModelsRequest>,
    ) -> Reply<proto::ListModelsResponse> {
        let (call, request) = self.begin(request)?;
        let page = Page::<usize>::new(request.page_size, &request.page_token)?;
        let Some(collection) = call.collection_or_empty(&request.collection)? else {
            return Ok(Response::new(Default::default()));
        };
        let models = collection
            .kept_models()
            .into_iter()
            .map(|(id, record)| show::model_summary(&collection, id, record));
        let (models, next_page_token) = page.take((1..).zip(models).skip(page.after.unwrap_or(0)));
        Ok(Response::new(proto::ListModelsResponse { models, next_page_token }))
    }

    async fn get_model_images(
        &self,
        request: Request<proto::GetModelImagesRequest>,
    ) -> Reply<proto::GetModelImagesResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?;
        let page = Page::<usize>::new(request.page_size, &request.page_token)?;
        let (id, model) = self.named_model(&collection, &request.model).await?;
        let (kept, room) = (model.eigenfaces.components(), IMAGE_PAGE_BYTES / collection.record.layout.len());
        let first = page.after.unwrap_or(0).min(kept);
        let end = kept.min(first + page.size.min(room.saturating_sub(1).max(1)));
        let (mean, eigenfaces) = self.engine.model_images(&collection, model, first..end).await?;
        call.count(Some(collection.id));
        Ok(Response::new(proto::GetModelImagesResponse {
            model: id.to_string(),
            mean: mean.into(),
            eigenfaces: eigenfaces.into_iter().map(Into::into).collect(),
            next_page_token: paging::token((end < kept).then_some(end)),
        }))
    }

    async fn rollback(&self, request: Request<proto::RollbackRequest>) -> Reply<proto::RollbackResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?.id;
        let model =
            (!request.model.is_empty()).then(|| parse::id("kept model", &request.model)).transpose()?;
        let proto::TrainResult { model, notes, revision } =
            published(&call, self.engine.rollback(collection, model).await?);
        Ok(Response::new(proto::RollbackResponse { model, notes, revision }))
    }

    async fn import_model(
        &self,
        request: Request<Streaming<proto::ImportModelRequest>>,
    ) -> Reply<proto::ImportModelResponse> {
        let (call, mut pieces) = self.begin(request)?;
        let first = pieces.message().await?.unwrap_or_default();
        let (name, size) = (call.name(&first.collection)?, Size::new(first.width, first.height));
        let mut file = Vec::from(first.data);
        while let Some(piece) = pieces.message().await? {
            call.receipts.lock().pop_front();
            call.snapshot()?;
            Error::check_limit(
                "bytes in a model file",
                file.len() + piece.data.len(),
                limits::MODEL_FILE_BYTES,
            )?;
            file.extend_from_slice(&piece.data);
        }
        call.snapshot()?;
        let proto::TrainResult { model, notes, revision } =
            published(&call, self.engine.import(name, size, file).await?);
        Ok(Response::new(proto::ImportModelResponse { model, notes, revision }))
    }

    type ExportModelStream = Answers<proto::ExportModelResponse>;

    async fn export_model(
        &self,
        request: Request<proto::ExportModelRequest>,
    ) -> Reply<Self::ExportModelStream> {
        let (call, request) = self.begin(request)?;
        let (collection, engine) = (call.collection(&request.collection)?, self.engine.clone());
        let format = match parse::choice("format", request.format)? {
            proto::ExportFormat::OpencvYaml => ExportFormat::OpenCv(Syntax::Yaml),
            proto::ExportFormat::OpencvXml => ExportFormat::OpenCv(Syntax::Xml),
            proto::ExportFormat::Npz => ExportFormat::Npz,
            proto::ExportFormat::Unspecified => Err(Error::Invalid("the format is missing".into()))?,
        };
        call.audit(Some(collection.id), [collection.current()?.0]);
        call.download(
            |out| async move { engine.export(collection, format, out).await },
            |data, notes| proto::ExportModelResponse { data, notes },
        )
    }
}

impl Api {
    /// No name means the current one.
    async fn named_model(&self, collection: &Arc<Collection>, name: &str) -> Result<(Id, Arc<Model>)> {
        let id = if name.is_empty() { collection.current()?.0 } else { parse::id("kept model", name)? };
        match self.engine.model(collection, id).await {
            Err(Error::ModelGone(id)) => Err(Error::not_found("kept model", id)),
            model => Ok((id, model?)),
        }
    }
}

/// Audits a new current model, and shows it.
fn published(
    call: &Call,
    Trained { collection, id, record, model, notes, revision }: Trained,
) -> proto::TrainResult {
    call.audit(Some(collection.id), [id]);
    proto::TrainResult { model: Some(show::model(&collection, id, &record, &model)), notes, revision }
}
