-- How far the self-audit has come. Nothing here is believed further than to decide what to read next.
CREATE TABLE self_audit (
  only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  -- The pass under way has read the entries before `next_index`, and ends at `size`.
  next_index  bigint NOT NULL DEFAULT 0,
  size        bigint NOT NULL DEFAULT 0,
  -- An instance has started since the last pass began, so the next does not wait.
  wanted      boolean NOT NULL DEFAULT true,
  passes      bigint NOT NULL DEFAULT 0,
  finished_at timestamptz
);

-- While this has a row, no instance signs. Each instance sees a repair for itself before it signs again.
CREATE TABLE damage (
  -- The first block of 256 entries that it touches, or -1 for what lies outside them.
  block    bigint PRIMARY KEY,
  cause    text NOT NULL,
  found_at timestamptz NOT NULL DEFAULT now()
);
