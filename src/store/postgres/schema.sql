CREATE TABLE format (version integer NOT NULL);

-- One row. A sequence would not do: its numbers commit out of order.
CREATE TABLE head (revision bigint NOT NULL, mark bigint NOT NULL);
INSERT INTO head VALUES (0, 0);

-- The latest commits. `mark` is random, and `deleted` is ids, end to end.
CREATE TABLE commits (
    revision bigint PRIMARY KEY,
    mark bigint NOT NULL,
    deleted bytea NOT NULL,
    time timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE records (id bytea PRIMARY KEY, revision bigint NOT NULL, key bytea NOT NULL, body bytea NOT NULL);
CREATE INDEX ON records (revision);

CREATE TABLE blobs (owner bytea, part bigint, bytes bytea NOT NULL, PRIMARY KEY (owner, part));

-- The owners of blobs that were written ahead of their record.
CREATE TABLE staged (owner bytea PRIMARY KEY, time timestamptz NOT NULL DEFAULT now());

CREATE TABLE templates (face bytea, model bytea, bytes bytea NOT NULL, PRIMARY KEY (face, model));

CREATE TABLE logs (log smallint PRIMARY KEY, pruned bigint NOT NULL, last bigint NOT NULL);
INSERT INTO logs VALUES (0, 0, 0), (1, 0, 0);

CREATE TABLE entries (
    log smallint,
    cursor bigint,
    time bigint NOT NULL,
    owner bytea,
    body bytea NOT NULL,
    PRIMARY KEY (log, cursor)
);
CREATE INDEX ON entries (owner) WHERE owner IS NOT NULL;

-- ANALYZE would copy samples of these columns into pg_stats, where they would outlive an erasure.
ALTER TABLE records ALTER key SET STATISTICS 0, ALTER body SET STATISTICS 0;
ALTER TABLE blobs ALTER bytes SET STATISTICS 0;
ALTER TABLE templates ALTER bytes SET STATISTICS 0;
ALTER TABLE entries ALTER body SET STATISTICS 0;

-- Sealed bytes do not compress, and a template is read fastest from its own row.
ALTER TABLE blobs ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE templates ALTER bytes SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);
