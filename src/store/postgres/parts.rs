//! What hangs on a record: its blobs and its templates.

use tokio_postgres::types::ToSql;

use super::{
    records::distinct,
    session::{Session, column, pieces},
};
use crate::store::{Blob, Id, StoreError, Template};

pub async fn put_blobs(session: &Session, blobs: &[Blob]) -> Result<(), StoreError> {
    for blobs in pieces(&distinct(blobs, |blob| (blob.owner, blob.part)), |blob| blob.bytes.len()) {
        let sql = "INSERT INTO blobs SELECT * FROM unnest($1::bytea[], $2::bigint[], $3::bytea[])
                   ON CONFLICT (owner, part) DO UPDATE SET bytes = excluded.bytes";
        let (owners, parts) =
            (column(blobs, |blob| &blob.owner.0[..]), column(blobs, |blob| i64::from(blob.part)));
        session.execute(sql, &[&owners, &parts, &column(blobs, |blob| &blob.bytes)]).await?;
    }
    Ok(())
}

pub async fn stage(session: &Session, blobs: &[Blob]) -> Result<(), StoreError> {
    let sql = "INSERT INTO staged SELECT DISTINCT unnest($1::bytea[]) ON CONFLICT (owner) DO UPDATE SET time = now()";
    session.execute(sql, &[&column(blobs, |blob| &blob.owner.0[..])]).await?;
    put_blobs(session, blobs).await
}

pub async fn discard(session: &Session, owners: &[Id]) -> Result<(), StoreError> {
    let sql = "WITH staged AS (DELETE FROM staged WHERE owner = ANY($1))
               DELETE FROM blobs WHERE owner = ANY($1) AND NOT EXISTS (SELECT FROM records WHERE id = owner)";
    session.execute(sql, &[&column(owners, |id| &id.0[..])]).await.map(drop)
}

/// Those that were staged so long ago that their daemon must have died. Their keys died with it.
pub async fn abandoned(session: &Session) -> Result<Vec<Id>, StoreError> {
    let sql = "SELECT owner FROM staged WHERE time < now() - interval '1 day'";
    session.rows(sql, &[], |row| super::records::id(row.get(0))).await
}

pub async fn blobs(session: &Session, owners: &[Id], part: u32) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
    look_up(session, "SELECT bytes FROM blobs WHERE owner = id AND part = $2", owners, &i64::from(part)).await
}

pub async fn put_templates(session: &Session, templates: &[Template]) -> Result<(), StoreError> {
    for templates in pieces(&distinct(templates, |it| (it.face, it.model)), |it| it.bytes.len()) {
        // As a subquery for each row, not a join, so that the rows keep their order.
        let sql = "INSERT INTO templates
                   SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) AS new (face, model, bytes)
                   WHERE (SELECT true FROM records WHERE id = face)
                   ON CONFLICT (face, model) DO UPDATE SET bytes = excluded.bytes";
        let (faces, models) =
            (column(templates, |it| &it.face.0[..]), column(templates, |it| &it.model.0[..]));
        session.execute(sql, &[&faces, &models, &column(templates, |it| &it.bytes)]).await?;
    }
    Ok(())
}

pub async fn templates(
    session: &Session,
    model: Id,
    faces: &[Id],
) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
    look_up(session, "SELECT bytes FROM templates WHERE face = id AND model = $2", faces, &&model.0[..]).await
}

pub async fn drop_templates(session: &Session, faces: &[Id], keep: Id) -> Result<(), StoreError> {
    let sql = "DELETE FROM templates WHERE face = ANY($1) AND model <> $2";
    session.execute(sql, &[&column(faces, |id| &id.0[..]), &&keep.0[..]]).await.map(drop)
}

/// What `query` finds for each `id`, in order.
async fn look_up(
    session: &Session,
    query: &str,
    ids: &[Id],
    second: &(dyn ToSql + Sync),
) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
    let sql =
        format!("SELECT ({query}) FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted (id, n) ORDER BY n");
    let mut values = Vec::with_capacity(ids.len());
    for ids in pieces(ids, |_| 0) {
        values.append(
            &mut session.rows(&sql, &[&column(ids, |id| &id.0[..]), second], |row| row.get(0)).await?,
        );
    }
    Ok(values)
}
