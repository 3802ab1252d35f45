"""A second verifier of bundles, which follows docs/reference/bundles.md and hidden-values.md, and shares no code with Holdfast.

    python3 verify_bundle.py BUNDLE...

Prints a line of JSON for each bundle, and exits with status 1 if any has a problem. It is here to test the page: it
leaves out the limits on size, and does not guard against a folder that changes while it is read.
"""

import base64
import hashlib
import json
import os
import re
import sys
from pathlib import Path

from blake3 import blake3


class NoRoot(Exception):
    """Its argument is the page's code for the problem."""


def require(condition, code):
    if not condition:
        raise NoRoot(code)


# Canonical JSON


def parse_json(data):
    def refuse(_):
        raise ValueError

    def integer(text):
        return int(text) if text != "-0" and -(2**63) <= int(text) < 2**64 else refuse(text)

    def members(pairs):
        return dict(pairs) if len(dict(pairs)) == len(pairs) else refuse(pairs)

    def depth(value):
        if not isinstance(value, (list, dict)):
            return 0
        return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)

    try:
        value = json.loads(
            data.decode(), parse_int=integer, parse_float=refuse, parse_constant=refuse, object_pairs_hook=members
        )
        json.dumps(value, ensure_ascii=False).encode()  # Fails on a lone surrogate.
        require(depth(value) <= 127, "malformed_json")
    except (ValueError, RecursionError):
        raise NoRoot("malformed_json") from None
    return value


def canonical(value):
    if isinstance(value, list):
        return b"[" + b",".join(map(canonical, value)) + b"]"
    if isinstance(value, dict):
        require(all(char >= " " for name in value for char in name), "malformed_json")
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return b"{" + b",".join(canonical(name) + b":" + canonical(value[name]) for name in names) + b"}"
    return json.dumps(value, ensure_ascii=False).encode()  # Python escapes just what the page does.


# Files. A shape is a type, a range, a set of keywords, a list of one shape, a record, or a tuple of records by kind.

U32, U64, JSON = range(2**32), range(2**64), object


def strings(names):
    return dict.fromkeys(names.split(), str)


PATHS = strings(
    "meta_json agent_trace_json tool_transcript_json drift_report_json hash_chain_txt "
    "chaos_profile_json? witness_root_txt? nix_provenance_json?"
)
STANDARD_NAMES = {".".join(role.rstrip("?").rsplit("_", 1)): role.rstrip("?") for role in PATHS}
MANIFEST = {
    "schema_version": U32, "run_id": U32, "agent": str, "mode": str, **PATHS,
    "artifact_hashes": dict, "bundle_hash": str, "replay_source?": str,
}
RATES = {f"{fault}_per_million": U32 for fault in ("timeout", "corrupt", "drop", "latency_sim")}
WITNESSED = {
    "schema_version": U32, "seed": U64, "requested_runs": U32, "executed_runs": U32, "parallel": bool,
    "parallel_strategy": str, "case_filter?": U32, "entropy_sources": [str], "total_rng_calls": U64,
    "chaos_profile?": {"enabled": bool, "profile": str, "schedule_version": U32, "rates": RATES},
    "pass_threshold?": str, "policy_digest~": str,
}
NIX = {
    **strings("nix_provenance_resolved? nix_version? nixos_version?"), "flake_metadata?": JSON, "current_system?": JSON,
}
PROVENANCE = {
    **strings("created_at git_rev? rustc_version? cargo_version? nix_store_path?"), "agent_threads?": U64,
    "rayon_threads_requested?": str, "rayon_threads_resolved?": U64, "nix_provenance?": NIX,
    "variability_factors": [str],
}
META = {"witnessed": WITNESSED, "provenance": PROVENANCE}
STEP = {
    "step": U32, **strings("role thought action"),
    "tool_requests": [{"tool_name": str, "arguments": JSON}], "is_final": bool,
}
ERROR = {"error_kind": {"timeout", "drop", "corrupt", "tool_error"}, "message~": str}
OUTCOME = (
    {"kind": {"ok"}, "output": JSON, "simulated_latency_ms~": U64},
    {"kind": {"err"}, "error": ERROR, "simulated_latency_ms~": U64},
)
FAULT = (
    {"kind": {"timeout"}, "domain": str, "timeout_ms~": U64},
    {"kind": {"drop"}, "domain": str},
    {"kind": {"corrupt"}, "domain": str, "mask": U64},
    {"kind": {"latency_sim"}, "domain": str, "latency_ms": U64},
)
CALL = {"step": U32, "tool_call_idx": U32, "tool_name": str, "request": JSON}
TRANSCRIPT = {
    "schema_version": U32, "mode": {"live", "replay"},
    "entries": [{**CALL, "outcome": OUTCOME, "fault~": FAULT}],
    "phantom_entries!": [{**CALL, "disposition": {"blocked", "phantom"}, "rule_id~": str, "reason": str}],
    "policy_digest!": str,
}
TRACE_LINE = {
    "schema_version": U32, "run_id": U32, "case_id": str, "step": U32, "role": str, "content": str,
    "entropy_bits": U32, "rng_calls": U32,
}


def conform(value, shape, problems):
    """The value with its unset members as they are hashed."""
    if isinstance(shape, dict):
        return conform_record(value, shape, problems)
    if isinstance(shape, tuple):
        require(isinstance(value, dict), "malformed_record")
        record = next((each for each in shape if [value.get("kind")] == list(each["kind"])), None)
        require(record, "malformed_record")
        known = {name: member for name, member in value.items() if name in [each.rstrip("~") for each in record]}
        if len(known) < len(value) or value.get("timeout_ms") is not None:
            problems.add("unhashed_member")
        return conform_record(known, record, problems)
    if isinstance(shape, list):
        require(isinstance(value, list), "malformed_record")
        return [conform(item, shape[0], problems) for item in value]
    if isinstance(shape, set):
        if isinstance(value, dict) and list(value.values()) == [None]:
            problems.add("unusual_spelling")
            [value] = value
        require(isinstance(value, str) and value in shape, "malformed_record")
    elif isinstance(shape, range):
        require(type(value) is int and value in shape, "malformed_record")
    else:
        require(isinstance(value, shape), "malformed_record")
    return value


def conform_record(value, shape, problems):
    names = [member.rstrip("?~!") for member in shape]
    if isinstance(value, list) and len(value) == len(names):
        problems.add("unusual_spelling")
        value = dict(zip(names, value))
    require(isinstance(value, dict) and set(value) <= set(names), "malformed_record")
    record = {}
    for name, member in zip(names, shape):
        if name in value and not (value[name] is None and member[-1] in "?~"):
            record[name] = conform(value[name], shape[member], problems)
        elif member[-1] == "?":
            record[name] = None
        else:
            require(member != name, "malformed_record")
    return record


# The root

WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def require_rising(keys):
    require(all(a < b for a, b in zip(keys, keys[1:])), "inconsistent_run")


def agent_events(steps, transcript):
    calls = sorted(transcript["entries"] + transcript.get("phantom_entries", []), key=lambda c: c["tool_call_idx"])
    require_rising([step["step"] for step in steps])
    require([call["tool_call_idx"] for call in calls] == list(range(len(calls))), "inconsistent_run")
    require({call["step"] for call in calls} <= {step["step"] for step in steps}, "inconsistent_run")
    for step in steps:
        own = [call for call in calls if call["step"] == step["step"]]
        for record in step["tool_requests"] + own:
            record["tool_name"] = record["tool_name"].lower()
        # Compared as JSON, since to Python 1 equals true.
        answered = [{"tool_name": call["tool_name"], "arguments": call["request"]} for call in own]
        asked = step["tool_requests"]
        require(json.dumps(answered, sort_keys=True) == json.dumps(asked, sort_keys=True), "inconsistent_run")
        yield step
        for call in own:
            for member, kept in ("outcome", ("output", "error")), ("fault", ("kind", "domain")):
                if member in call:
                    call[member] = {name: value for name, value in call[member].items() if name in kept}
            yield call


def trace_events(data, problems):
    lines = [line.strip(WHITE_SPACE) for line in data.decode(errors="surrogateescape").split("\n")]
    values = [parse_json(line.encode(errors="surrogateescape")) for line in lines if line]
    events = conform(values, [TRACE_LINE], problems)
    require(all(event["schema_version"] == 3 for event in events), "unsupported_schema")
    require_rising([(event["run_id"], event["step"]) for event in events])
    return events


def hash_chain(witnessed, events):
    chain = [blake3(b"COGITATOR/WITNESS/V1/INIT" + canonical(witnessed))]
    for event in map(canonical, events):
        size = len(event).to_bytes(8, "big")
        chain.append(blake3(b"COGITATOR/WITNESS/V1/STEP" + chain[-1] + b"|LENGTH|" + size + b"|CONTENT|" + event))
    return [state.hex() for state in chain]


# Start and approval steps

RECORDER_STEPS = {
    "$holdfast:start": {"arguments": JSON, "call": U32, "tool": str},
    "$holdfast:approval": {"approved": bool, "by": str, "call": U32, "note!": str},
}


def recorder_action(step):
    """What the step says, or None if it is malformed."""
    try:
        action = parse_json(step["action"].encode())
        conform(action, RECORDER_STEPS[step["role"]], set())
        is_bare = not (step["thought"] or step["tool_requests"] or step["is_final"])
        return action if is_bare and isinstance(action, dict) and canonical(action).decode() == step["action"] else None
    except NoRoot:
        return None


def recorder_steps_match(events):
    """Follows the chain: a step opens or decides a call, and the call's own event must then close it."""
    starts, decisions = {}, {}
    for event in events:
        if "tool_call_idx" in event:
            index = event["tool_call_idx"]
            made = {"arguments": event["request"], "call": index, "tool": event["tool_name"]}
            if index in starts and canonical(starts.pop(index)) != canonical(made):
                return False
            if decisions.get(index) is False and "outcome" in event:
                if "fault" in event or event["outcome"].get("error", {}).get("error_kind") != "drop":
                    return False
        elif event["role"] in RECORDER_STEPS:
            action = recorder_action(event)
            if action is None:
                return False
            index = action["call"]
            if "tool" in action and index not in starts:
                starts[index] = action
            elif "approved" in action and index in starts and index not in decisions:
                decisions[index] = action["approved"]
            else:
                return False
    return not starts


# Hidden values


def commitments(events):
    """Each digest, and whether it stands for a string member."""
    for event in events:
        if "tool_call_idx" in event:
            outcome = event.get("outcome", {})
            values, texts = [event["request"], outcome.get("output")], [outcome.get("error", {}).get("message")]
        elif event["role"] in RECORDER_STEPS:
            action = recorder_action(event) or {}
            values, texts = [], [action.get("by"), action.get("note")]
        else:
            values, texts = [], [event["thought"], event["action"]]
        for members, spelling in (values, r'{"\$holdfast:hidden":"(%s)"}'), (texts, r'"\$holdfast:hidden:(%s)"'):
            for member in members:
                if found := re.fullmatch(spelling % "[0-9a-f]{64}", canonical(member).decode()):
                    yield found[1], members is texts


def opens(line, wanted):
    try:
        opening = parse_json(line)
        require(isinstance(opening, dict), "bad_opening")
        conform(opening, {"digest": str, "salt": str, "value": JSON}, set())
        salt = base64.b64decode(opening["salt"])
        digest = sha256(b"holdfast/hidden/v1\n" + salt + canonical(opening["value"]))
    except (NoRoot, ValueError):
        return False
    if len(salt) != 32 or base64.b64encode(salt).decode() != opening["salt"] or digest != opening["digest"]:
        return False
    return isinstance(opening["value"], str) if (digest, True) in wanted else (digest, False) in wanted


def openings_hold(path, events):
    lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").split(b"\n") if path else []
    wanted = set(commitments(events))
    return all(opens(line, wanted) for line in lines if line.strip())


# The manifest


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def file_problems(manifest, paths):
    listed = manifest["artifact_hashes"]
    present = [path for path in paths.values() if path]
    hashes = {path.name: sha256(path.read_bytes()) for path in present}
    problems = set()
    if len(present) < len(paths):
        problems.add("missing_file")
    for path in present:
        if listed.get(path.name) != sha256(path.read_bytes()):
            problems.add("file_changed" if path.name in listed else "incomplete_manifest")
    lines = "".join(f"{name}\0{hashes[name]}\n" for name in sorted(hashes, key=str.encode))
    if not problems and sha256(f"COGITATOR:BUNDLE:V1\n{lines}".encode()) != manifest["bundle_hash"]:
        problems.add("bundle_hash_mismatch")
    if set(listed) - set(hashes):
        problems.add("missing_file")
    if len(hashes) < len(present):
        problems.add("name_clash")
    return problems


# Checks


def locate(folder, name):
    """The resolved path, or None if nothing is there."""
    path = (folder / name).resolve()
    require(not re.match(r"([A-Za-z]:)?[/\\]", name) and path.is_relative_to(folder), "unsafe_path")
    if not os.path.exists(os.path.join(folder, name)):  # pathlib would find "meta.json/" and "gone/../meta.json".
        return None
    require(path.is_file(), "unsafe_path")
    return path


def read(path):
    require(path, "missing_file")
    return path.read_bytes()


def read_agent_run(folder, manifest_bytes, problems):
    manifest = conform(parse_json(manifest_bytes), MANIFEST, problems)
    conform(list(manifest["artifact_hashes"].values()), [str], problems)
    require(manifest["schema_version"] == 3, "unsupported_schema")
    paths = {role: locate(folder, manifest[role]) for role in STANDARD_NAMES.values() if manifest[role] is not None}
    meta, steps, transcript = (
        conform(parse_json(read(paths[role])), shape, problems)
        for role, shape in (("meta_json", META), ("agent_trace_json", [STEP]), ("tool_transcript_json", TRANSCRIPT))
    )
    witnessed = meta["witnessed"]
    require(transcript["schema_version"] == 4, "unsupported_schema")
    if witnessed["schema_version"] != 3:
        problems.add("unsupported_schema")
    if transcript["mode"] == "replay" and manifest["mode"] != "replay":
        problems.add("mode_mismatch")
    if transcript["mode"] == "live" and transcript.get("policy_digest", "") != witnessed.get("policy_digest", ""):
        problems.add("policy_digest_mismatch")
    problems |= file_problems(manifest, paths)
    events = list(agent_events(steps, transcript))
    if not recorder_steps_match(events):
        problems.add("recorder_step_mismatch")
    if "holdfast:hidden" in witnessed["entropy_sources"]:
        if not openings_hold(locate(folder, "hidden_values.jsonl"), events):
            problems.add("bad_opening")
    return paths, hash_chain(witnessed, events)


def read_trace_run(folder, problems):
    paths = {STANDARD_NAMES[name]: locate(folder, name) for name in ("meta.json", "witness_root.txt")}
    witnessed = conform(parse_json(read(paths["meta_json"])), META, problems)["witnessed"]
    require(witnessed["schema_version"] == 3, "unsupported_schema")
    if not paths["witness_root_txt"]:
        problems.add("missing_file")
    return paths, hash_chain(witnessed, trace_events(read(locate(folder, "trace.jsonl")), problems))


def verify(folder):
    problems = set()
    try:
        manifest_path = locate(folder, "witness_manifest.json")
        manifest = manifest_path and read(manifest_path)
        is_trace = manifest is None
        paths, chain = read_trace_run(folder, problems) if is_trace else read_agent_run(folder, manifest, problems)
    except NoRoot as error:
        return {"root": None, "problems": [str(error)]}
    root_file = paths.get("witness_root_txt")
    if root_file and read(root_file).decode("utf-8-sig", "replace").strip(WHITE_SPACE).lower() != chain[-1]:
        problems.add("root_mismatch")
    for path in folder.iterdir():
        role = STANDARD_NAMES.get(path.name.lower())
        if role and not path.is_dir() and path.resolve() != paths.get(role):
            problems.add("decoy_file")
    manifest_hash = None if is_trace else sha256(manifest)
    return {"root": chain[-1], "problems": sorted(problems), "chain": chain, "manifestHash": manifest_hash}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = [verify(Path(name).resolve()) for name in sys.argv[1:]]
    print(*map(json.dumps, results), sep="\n")
    sys.exit(any(result["problems"] for result in results))
