-- Each checkpoint that met the witness quorum. A note is verified again before it is served.
CREATE TABLE witnessed_checkpoints (
  size        bigint PRIMARY KEY,
  -- The key IDs of the cosignatures in `note`, sorted. They only say where to look after the quorum has changed.
  cosigners   text COLLATE "C" NOT NULL,
  -- With each witness's first cosignature.
  note        text NOT NULL,
  -- With each witness's latest, while this is the newest row of an idle log.
  refreshed   text,
  cosigned_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX witnessed_by_cosigners ON witnessed_checkpoints (cosigners, size);

-- A checkpoint that the log signed and this database does not hold, as a witness showed it. It halts every instance.
CREATE TABLE lost_checkpoint (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  note     text NOT NULL
);
