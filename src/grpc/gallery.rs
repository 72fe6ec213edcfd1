//! The Gallery service.

use std::{collections::BTreeSet, ops::RangeBounds};

use tonic::{Request, Response};

use super::{
    Api,
    call::{Answers, Call, Reply},
    convert::{parse, show},
    paging::Page,
};
use crate::{
    engine::{Erased, Error, Person, Result, Written, names},
    proto::{self, export_person_response::Item, gallery_server::Gallery, update_person_request::Expiry},
    sightings,
    store::{Id, Revision, StoreError},
};

#[tonic::async_trait]
impl Gallery for Api {
    async fn enroll(&self, request: Request<proto::EnrollRequest>) -> Reply<proto::EnrollResponse> {
        let (call, request) = self.begin(request)?;
        let enrolment = parse::enrolment(call.name(&request.collection)?, request)?;
        let audit = move |collection, people: BTreeSet<Id>| call.audit(Some(collection), people);
        let report = self.engine.enrol(enrolment, audit).await?;
        let collection = report.collection.as_deref();
        Ok(Response::new(proto::EnrollResponse {
            results: report
                .results
                .into_iter()
                .map(|(person, it)| show::enrolled(collection, person, it))
                .collect(),
            collection: collection.map(show::collection),
            created: report.created,
            need_more_pictures: report.need_more_pictures,
            replaced: report.replaced.len() as u32,
            notes: report.notes,
            revision: report.revision,
        }))
    }

    async fn create_collection(
        &self,
        request: Request<proto::CreateCollectionRequest>,
    ) -> Reply<proto::CreateCollectionResponse> {
        let (call, request) = self.begin(request)?;
        let (name, layout) =
            (call.name(&request.collection)?, parse::layout(request.layout.unwrap_or_default())?);
        let written =
            self.engine.create_collection(name, layout, parse::expiry(request.expire_time)?).await?;
        let (collection, revision) = changed_collection(&call, &written);
        Ok(Response::new(proto::CreateCollectionResponse { collection, revision }))
    }

    async fn get_collection(
        &self,
        request: Request<proto::GetCollectionRequest>,
    ) -> Reply<proto::GetCollectionResponse> {
        let (call, request) = self.begin(request)?;
        let name = call.name(&request.collection)?;
        let collection = call.snapshot()?.find(&name).map(|collection| show::collection(collection));
        let collection = Some(collection.ok_or_else(|| Error::not_found("collection", name))?);
        Ok(Response::new(proto::GetCollectionResponse { collection }))
    }

    async fn list_collections(
        &self,
        request: Request<proto::ListCollectionsRequest>,
    ) -> Reply<proto::ListCollectionsResponse> {
        let (call, request) = self.begin(request)?;
        let (snapshot, page) =
            (call.snapshot()?, Page::<String>::new(request.page_size, &request.page_token)?);
        let rest = snapshot
            .collection_names
            .range::<_, String>(page.rest())
            .filter(|(name, _)| call.caller.covers(name));
        let (collections, next_page_token) =
            page.take(rest.map(|(name, id)| (name.clone(), show::collection(&snapshot.collections[id]))));
        Ok(Response::new(proto::ListCollectionsResponse { collections, next_page_token }))
    }

    async fn update_collection(
        &self,
        request: Request<proto::UpdateCollectionRequest>,
    ) -> Reply<proto::UpdateCollectionResponse> {
        let (call, request) = self.begin(request)?;
        let written =
            self.engine.set_expiry(call.name(&request.collection)?, parse::expiry(request.expire_time)?);
        let (collection, revision) = changed_collection(&call, &written.await?);
        Ok(Response::new(proto::UpdateCollectionResponse { collection, revision }))
    }

    async fn delete_collection(
        &self,
        request: Request<proto::DeleteCollectionRequest>,
    ) -> Reply<proto::DeleteCollectionResponse> {
        let (call, request) = self.begin(request)?;
        let name = call.name(&request.collection)?;
        names::name("collection", &request.collection)?;
        let (_, revision) = changed_collection(&call, &self.engine.delete_collection(name).await?);
        Ok(Response::new(proto::DeleteCollectionResponse { revision }))
    }

    async fn get_person(&self, request: Request<proto::GetPersonRequest>) -> Reply<proto::GetPersonResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.collection(&request.collection)?;
        let person = Some(show::person(&collection, collection.person(&person_name(&request.person)?)?));
        Ok(Response::new(proto::GetPersonResponse { person }))
    }

    async fn list_people(
        &self,
        request: Request<proto::ListPeopleRequest>,
    ) -> Reply<proto::ListPeopleResponse> {
        let (call, request) = self.begin(request)?;
        let page = Page::<String>::new(request.page_size, &request.page_token)?;
        let Some(collection) = call.collection_or_empty(&request.collection)? else {
            return Ok(Response::new(Default::default()));
        };
        let search = (!request.search.trim().is_empty())
            .then(|| names::name("search", &request.search))
            .transpose()?;
        let search = search.map(|text| text.to_lowercase());
        let found = move |person: &Person| {
            let mut texts = std::iter::once(&person.record.name).chain(person.record.labels.values());
            search.as_ref().is_none_or(|search| texts.any(|text| text.to_lowercase().contains(search)))
        };
        // A search may have to look at everybody.
        let listing = self.engine.blocking(move |_| {
            let rest = collection.names.range::<_, String>(page.rest()).map(|(_, id)| &collection.people[id]);
            let people = rest.filter(|person| found(person));
            Ok(page
                .take(people.map(|person| (person.record.name.clone(), show::person(&collection, person)))))
        });
        let (people, next_page_token) = listing.await?;
        Ok(Response::new(proto::ListPeopleResponse { people, next_page_token }))
    }

    async fn update_person(
        &self,
        request: Request<proto::UpdatePersonRequest>,
    ) -> Reply<proto::UpdatePersonResponse> {
        let (call, request) = self.begin(request)?;
        let (collection, name) = (call.name(&request.collection)?, person_name(&request.person)?);
        let expires = match request.expiry {
            Some(Expiry::ExpireTime(time)) => Some(parse::expiry(Some(time))?),
            Some(Expiry::NeverExpire(true)) => Some(None),
            Some(Expiry::NeverExpire(false)) | None => None,
        };
        let written = self.engine.update_person(collection, name, request.labels, expires).await?;
        let (person, revision) = changed_person(&call, &written);
        Ok(Response::new(proto::UpdatePersonResponse { person, revision }))
    }

    async fn rename_person(
        &self,
        request: Request<proto::RenamePersonRequest>,
    ) -> Reply<proto::RenamePersonResponse> {
        let (call, request) = self.begin(request)?;
        let collection = call.name(&request.collection)?;
        let (name, new_name) = (person_name(&request.person)?, person_name(&request.new_name)?);
        let written = self.engine.rename_person(collection, name, new_name, request.merge).await?;
        let (person, revision) = changed_person(&call, &written);
        Ok(Response::new(proto::RenamePersonResponse { person, revision }))
    }

    async fn delete_person(
        &self,
        request: Request<proto::DeletePersonRequest>,
    ) -> Reply<proto::DeletePersonResponse> {
        let (call, request) = self.begin(request)?;
        let erased =
            self.engine.delete_person(call.name(&request.collection)?, person_name(&request.person)?).await?;
        call.audit(Some(erased.collection), [erased.person]);
        let revision = self.finish(&erased, request.wait).await?;
        Ok(Response::new(proto::DeletePersonResponse {
            faces: erased.faces as u32,
            notes: erased.notes,
            revision,
        }))
    }

    type ExportPersonStream = Answers<proto::ExportPersonResponse>;

    async fn export_person(
        &self,
        request: Request<proto::ExportPersonRequest>,
    ) -> Reply<Self::ExportPersonStream> {
        let (call, request) = self.begin(request)?;
        let (collection, engine) = (call.collection(&request.collection)?, self.engine.clone());
        let person = collection.person(&person_name(&request.person)?)?.clone();
        call.audit(Some(collection.id), [person.id]);
        let message = |item| proto::ExportPersonResponse { item: Some(item) };
        call.answers(async_stream::try_stream! {
            yield message(Item::Person(show::person(&collection, &person)));
            for id in collection.faces_of(person.id).collect::<Vec<_>>() {
                let chip = match engine.chip_png(&collection, id).await {
                    Err(Error::Store(StoreError::Damaged(_))) => Default::default(),
                    chip => chip?.into(),
                };
                let template = collection.index.template(id.into()).unwrap_or_default().to_vec();
                let (face, model) = (Some(show::face(&collection, id, None)), show::model_id(&collection));
                yield message(Item::Face(proto::ExportedFace { face, chip, template, model }));
            }
            let mut next = Some(0);
            while let Some(after) = next {
                let (read, more) = sightings::read(&engine, after, 1_024).await?;
                for sighting in read.into_iter().filter(|it| it.person.as_ref().is_some_and(|it| it.id == person.id)) {
                    yield message(Item::Sighting(show::sighting(sighting)));
                }
                next = more;
            }
        })
    }

    async fn get_face(&self, request: Request<proto::GetFaceRequest>) -> Reply<proto::GetFaceResponse> {
        let (call, request) = self.begin(request)?;
        let (collection, id) = (call.collection(&request.collection)?, parse::id("face", &request.face)?);
        let chip = self.engine.chip_png(&collection, id).await?.into();
        let resembles = self.engine.resemblances(collection.clone(), vec![id]).await?[0];
        call.count(Some(collection.id));
        Ok(Response::new(proto::GetFaceResponse { face: Some(show::face(&collection, id, resembles)), chip }))
    }

    async fn list_faces(&self, request: Request<proto::ListFacesRequest>) -> Reply<proto::ListFacesResponse> {
        let (call, request) = self.begin(request)?;
        let page = Page::<Id>::new(request.page_size, &request.page_token)?;
        let Some(collection) = call.collection_or_empty(&request.collection)? else {
            return Ok(Response::new(Default::default()));
        };
        let (ids, scanned_to) = if request.person.is_empty() {
            let scanned = if request.mislabelled { crate::limits::PAGE_SIZE } else { page.size };
            Page { size: scanned, after: page.after }
                .take(collection.faces.range::<_, Id>(page.rest()).map(|(&id, _)| (id, id)))
        } else {
            let person = collection.person(&person_name(&request.person)?)?.id;
            page.take(collection.faces_of(person).filter(|id| page.rest().contains(id)).map(|id| (id, id)))
        };
        let others = match request.mislabelled || !request.person.is_empty() {
            true => self.engine.resemblances(collection.clone(), ids.clone()).await?,
            false => vec![None; ids.len()],
        };
        let wanted = ids.into_iter().zip(others).filter(|(_, other)| other.is_some() || !request.mislabelled);
        let (faces, cut) = page.take(wanted.map(|(id, other)| (id, show::face(&collection, id, other))));
        let next_page_token = if cut.is_empty() { scanned_to } else { cut };
        Ok(Response::new(proto::ListFacesResponse { faces, next_page_token }))
    }

    async fn move_face(&self, request: Request<proto::MoveFaceRequest>) -> Reply<proto::MoveFaceResponse> {
        let (call, request) = self.begin(request)?;
        let (collection, id) = (call.name(&request.collection)?, parse::id("face", &request.face)?);
        let Written { value: (collection, person), snapshot } =
            self.engine.move_face(collection, id, person_name(&request.person)?).await?;
        call.audit(Some(collection), [person, id]);
        let face = snapshot.collections.get(&collection).map(|collection| show::face(collection, id, None));
        Ok(Response::new(proto::MoveFaceResponse { face, revision: snapshot.revision }))
    }

    async fn delete_face(
        &self,
        request: Request<proto::DeleteFaceRequest>,
    ) -> Reply<proto::DeleteFaceResponse> {
        let (call, request) = self.begin(request)?;
        let (collection, id) = (call.name(&request.collection)?, parse::id("face", &request.face)?);
        let erased = self.engine.delete_face(collection, id).await?;
        call.audit(Some(erased.collection), [erased.person, id]);
        let revision = self.finish(&erased, request.wait).await?;
        Ok(Response::new(proto::DeleteFaceResponse { notes: erased.notes, revision }))
    }
}

impl Api {
    async fn finish(&self, erased: &Erased, wait: bool) -> Result<Revision> {
        if wait { self.engine.finish_erasure(erased).await } else { Ok(erased.revision) }
    }
}

fn person_name(text: &str) -> Result<String> {
    names::name("person", text)
}

/// Audits a change, and shows its result.
fn changed_collection(
    call: &Call,
    Written { value: id, snapshot }: &Written<Id>,
) -> (Option<proto::Collection>, Revision) {
    call.audit(Some(*id), []);
    (snapshot.collections.get(id).map(|collection| show::collection(collection)), snapshot.revision)
}

fn changed_person(call: &Call, written: &Written<(Id, Id)>) -> (Option<proto::Person>, Revision) {
    let (collection, person) = written.value;
    call.audit(Some(collection), [person]);
    let collection = written.snapshot.collections.get(&collection);
    (collection.and_then(|it| Some(show::person(it, it.people.get(&person)?))), written.snapshot.revision)
}
