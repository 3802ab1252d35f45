"""Sends one span with every field to the collector, as OpenTelemetry's own protobuf classes write it.

Prints what those classes read in the replies.
"""
import base64, http.client, json, sys

from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

port, encoding = int(sys.argv[1]), sys.argv[2]


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def with_hex_ids(value):
    if isinstance(value, list):
        return [with_hex_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: base64.b64decode(v).hex() if k.endswith("Id") else with_hex_ids(v) for k, v in value.items()}


def post(signal, body, reply_class, content_type="application/x-protobuf"):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", f"/v1/{signal}", body, {"Content-Type": content_type})
    reply = connection.getresponse().read()
    return json.loads(reply) if content_type == "application/json" else MessageToDict(reply_class.FromString(reply))


def export(signal, request, reply_class):
    if encoding == "protobuf":
        return post(signal, request.SerializeToString(), reply_class)
    as_json = with_hex_ids(MessageToDict(request, use_integers_for_enums=True))
    return post(signal, json.dumps(as_json), reply_class, "application/json")


flag = pairs(yes={"bool_value": True})
span = dict(
    trace_id=b"\xab" * 16, span_id=b"\xcd" * 8, parent_span_id=b"\xef" * 8, trace_state="a=b", flags=0x301,
    name="\ufeffgrüß 🙂\n", kind=3, start_time_unix_nano=2**63 + 1, end_time_unix_nano=2**64 - 1,
    attributes=pairs(
        least={"int_value": -(2**63)}, zero={"int_value": 0}, no={"bool_value": False}, empty={"string_value": ""},
        tenth={"double_value": 0.1}, nan={"double_value": float("nan")}, low={"double_value": float("-inf")},
        raw={"bytes_value": b"\xff\xfe"}, unset={},
        nested={"array_value": {"values": [{"kvlist_value": {"values": flag}}, {"array_value": {}}]}},
    ),
    dropped_attributes_count=1, dropped_events_count=2, dropped_links_count=3,
    events=[dict(time_unix_nano=7, name="retry", attributes=flag, dropped_attributes_count=4)],
    links=[dict(trace_id=b"\x01" * 16, span_id=b"\x02" * 8, trace_state="c=d", attributes=flag,
                dropped_attributes_count=5, flags=1)],
    status=dict(code=2, message="failed"),
)
scope = dict(name="library", version="1.2", attributes=flag, dropped_attributes_count=6)
spans = traces.ExportTraceServiceRequest(resource_spans=[dict(
    resource=dict(attributes=flag, dropped_attributes_count=7), schema_url="resource schema",
    scope_spans=[dict(scope=scope, schema_url="scope schema", spans=[span, dict(name="no ids")])],
)])
records = logs.ExportLogsServiceRequest(resource_logs=[dict(scope_logs=[dict(log_records=[{}, {"event_name": "e"}])])])
kinds = ["gauge", "sum", "histogram", "exponential_histogram", "summary"]
points = metrics.ExportMetricsServiceRequest(resource_metrics=[dict(scope_metrics=[dict(
    metrics=[{kind: dict(data_points=[{"time_unix_nano": 1}])} for kind in kinds],
)])])

print(json.dumps([
    export("traces", spans, traces.ExportTraceServiceResponse),
    export("logs", records, logs.ExportLogsServiceResponse),
    export("metrics", points, metrics.ExportMetricsServiceResponse),
    post("traces", b"\x0a\x05", Status),
]))
