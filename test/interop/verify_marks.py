"""A second reader of mark proofs, which follows docs/reference/formats.md and shares no code with Holdfast.

    python3 verify_marks.py RECEIPT MARK-PROOFS

Prints the proved marks as JSON, or fails. It takes the receipt as valid: checking that is not the point here.
"""

import base64
import hashlib
import json
import sys
from pathlib import Path


def sha256(data):
    return hashlib.sha256(data).digest()


def fields(lines):
    return dict(line.split(" ", 1) for line in lines[1:])


receipt, proofs = (Path(path).read_text(encoding="utf-8") for path in sys.argv[1:])
(_, extra, index_line, *path), (origin, size, *_) = (part.splitlines() for part in receipt.split("\n\n")[:2])
later = int(index_line.split()[1])
entry = fields(base64.b64decode(extra.split()[1]).decode().splitlines())
header, *blocks = (part.splitlines() for part in proofs.split("\n\n"))
assert header == ["holdfast/marks/v1", f"log {origin}", f"seal {later}"], "another seal"

# By height, the subtrees before the entry that was last proved: one for each set bit of its index.
subtrees = {}
for height in range(int(size).bit_length()):
    if later >> height & 1:
        subtrees[height] = base64.b64decode(path.pop(0))
    elif (later >> height) + 1 << height < int(size):
        path.pop(0)

marks = []
for block in blocks:
    index = int(entry["previous"])
    top = (index ^ later).bit_length() - 1
    lines, path = block[: len(block) - top], block[len(block) - top :]
    node = sha256(b"\0" + "".join(f"{line}\n" for line in lines).encode())
    for height, sibling in enumerate(map(base64.b64decode, path)):
        if index >> height & 1:
            subtrees[height] = sibling
            node = sha256(b"\1" + sibling + node)
        else:
            node = sha256(b"\1" + node + sibling)
    assert index < later and node == subtrees[top], f"entry {index} is not proved"
    entry, later = fields(lines), index
    marks.append({"index": index, "events": int(entry["events"]), "root": entry["root"]})

assert "previous" not in entry, "cut short"
print(json.dumps(marks))
