-- Which log this database holds. One row, written with the log's key and never changed.
CREATE TABLE log (
  only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  verifier_key text NOT NULL,
  -- Keys the short hashes in `entries`, so that submitters cannot choose roots that crowd one index key.
  lookup_salt  text NOT NULL
);

-- The committed tree. Each append moves this row, which is what orders the instances.
CREATE TABLE head (
  only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  size      bigint NOT NULL,
  time      bigint NOT NULL,
  tree_hash bytea NOT NULL,
  -- Under a key derived from the log's: write access to this row is not enough to get a tree signed.
  mac       bytea NOT NULL
);

-- The newest signed checkpoint, for instances that have no private key.
CREATE TABLE latest_checkpoint (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  size     bigint NOT NULL,
  note     text NOT NULL
);

CREATE TABLE recorders (
  id              integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  name            text COLLATE "C" NOT NULL UNIQUE,
  kind            text NOT NULL CHECK (kind IN ('token', 'key')),
  rate_per_second integer CHECK (rate_per_second > 0),
  created_at      timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE credentials (
  id         text PRIMARY KEY,
  recorder   integer NOT NULL REFERENCES recorders,
  -- In base64: the SHA-256 of a token, or an Ed25519 public key.
  material   text NOT NULL,
  -- As in `head`: a credential that the log did not issue gives no authority.
  mac        bytea NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  revoked_at timestamptz,
  UNIQUE (recorder, material)
);

-- An entry has one spelling, so its text is printed from these columns. `recorder` has no foreign key,
-- which would cost a query a row; the tree hash covers the name.
CREATE TABLE entries (
  idx          bigint PRIMARY KEY,
  time         bigint NOT NULL,
  previous     bigint,
  events       bigint,
  recorder     integer NOT NULL,
  root_key     integer NOT NULL,
  manifest_key integer,
  run          text COLLATE "C",
  root         bytea NOT NULL,
  manifest     bytea,
  signature    bytea
);

-- One run, one root: each slot is filled once.
CREATE UNIQUE INDEX seal_slots ON entries (run, recorder) WHERE run IS NOT NULL AND events IS NULL;
CREATE UNIQUE INDEX mark_slots ON entries (run, recorder, events) WHERE run IS NOT NULL AND events IS NOT NULL;
CREATE UNIQUE INDEX unnamed_slots ON entries (root, recorder, coalesce(manifest, '')) WHERE run IS NULL;

-- Each of these fits only the queries that name its first column (hence a predicate that always holds),
-- so a plan that was cached while the log was small cannot pick the wrong one.
CREATE INDEX entries_by_root ON entries (root_key, recorder, idx) WHERE root_key IS NOT NULL;
CREATE INDEX seals_by_manifest ON entries (manifest_key, recorder, idx) WHERE manifest_key IS NOT NULL;
CREATE INDEX marks_by_run ON entries (run, recorder, idx) WHERE run IS NOT NULL AND events IS NOT NULL;
-- A recorder's entries in one block of 256 share a key, which the index stores once.
CREATE INDEX entries_by_recorder ON entries (((recorder::bigint << 40) + (idx >> 8)));

-- Full tiles only. A partial tile is made from the entries, or from the hashes of the tiles below it.
CREATE TABLE tiles (
  level  integer NOT NULL,
  idx    bigint NOT NULL,
  hash   bytea NOT NULL,
  hashes bytea NOT NULL,
  PRIMARY KEY (level, idx)
);
-- Hashes do not compress.
ALTER TABLE tiles ALTER COLUMN hashes SET STORAGE EXTERNAL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% of % is refused: the log is append-only', TG_OP, TG_TABLE_NAME;
END
$$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entries EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON tiles EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON log EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON head EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OF id, name, kind OR DELETE OR TRUNCATE ON recorders
  EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OF id, recorder, material, mac OR DELETE OR TRUNCATE ON credentials
  EXECUTE FUNCTION refuse_change();
