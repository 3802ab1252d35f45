"""Gates and records an agent's tools through `holdfast collect`. Copy this file; it needs only Python."""
import asyncio, contextlib, functools, http.client, inspect, json, os, time, urllib.parse, uuid

class Refused(Exception): """The policy refused the call, so its tool has not run."""

def post(path, body, patience=30):
    """Retries under one key, so nothing is recorded twice. http.client uses no proxy and follows no redirect."""
    url = urllib.parse.urlsplit(os.environ.get("HOLDFAST_COLLECTOR_URL", "").strip() or "http://127.0.0.1:4318")
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
    if token := os.environ.get("HOLDFAST_COLLECTOR_TOKEN", "").strip(): headers["Authorization"] = f"Bearer {token}"
    data = json.dumps(json.loads(json.dumps(body, default=repr), parse_constant=str))  # JSON has no NaN
    for _ in range(patience):
        try:
            with contextlib.closing(connect(url.netloc, timeout=330)) as connection:  # an approver may take 300 s
                connection.request("POST", url.path.rstrip("/") + path, data, headers)
                reply = connection.getresponse()
                answer = reply.read().decode()
            if reply.status < 300: return json.loads(answer or "{}")
            if reply.status == 413: raise ValueError(f"the request is too large for the collector: {answer}")
            if reply.status not in (429, 502, 503, 504): break
        except (OSError, http.client.HTTPException) as error: answer = f"{error!r}; is `holdfast collect` running?"
        time.sleep(1)
    raise RuntimeError(f"the collector at {url.netloc} did not take the request: {answer}")

def report(call, output, error=None):  # the tool has run, so what is too large or no JSON becomes the start of its repr
    try: post(call, {"output": output} if error is None else {"error": repr(error)[:100_000]})
    except (TypeError, ValueError): post(call, {"output": {"shortened_repr": repr(output)[:100_000]}})
    if error is not None: raise error
    return output

class Run:
    """`with Run("ticket-4711") as run:` seals the run at the end of the block. Put `@run.tool` on each tool."""
    def __init__(self, name=None, **labels):
        self._path = "/runs/" + post("/runs", {"labels": labels} | ({"name": name} if name else {}))["id"]
    def __enter__(self): return self
    def __exit__(self, kind, error, _):
        if kind: post(f"{self._path}/notes", {"role": "exception", "thought": repr(error)[:100_000]})
        self.sealed = post(f"{self._path}/seal", {})
    def tool(self, function):
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} yields, which cannot be recorded; return a list")
        def ask(args, kwargs):
            (bound := inspect.signature(function).bind(*args, **kwargs)).apply_defaults()
            decision = post(f"{self._path}/calls", {"tool": function.__name__, "arguments": bound.arguments})
            if decision["verdict"] != "allow": raise Refused(decision.get("reason", decision["verdict"]))
            return f"{self._path}/calls/{decision['call']}"
        def gated(*args, **kwargs):
            call = ask(args, kwargs)
            try: output = function(*args, **kwargs)
            except Exception as error: return report(call, None, error)
            return report(call, output)
        async def gated_async(*args, **kwargs):
            call = await asyncio.to_thread(ask, args, kwargs)
            try: output = await function(*args, **kwargs)
            except Exception as error: return await asyncio.to_thread(report, call, None, error)
            return await asyncio.to_thread(report, call, output)
        return functools.wraps(function)(gated_async if inspect.iscoroutinefunction(function) else gated)
