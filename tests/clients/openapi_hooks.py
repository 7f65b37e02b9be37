"""Steers schemathesis's requests to the resources that exist, and keeps every address in them on loopback."""

import os

import schemathesis

LOOPBACK = os.environ["LOOPBACK"]
# Every setting that a server would dial.
ADDRESSES = {
    "url": f"http://{LOOPBACK}/",
    "token_url": f"http://{LOOPBACK}/",
    "queue_url": f"http://{LOOPBACK}/1/queue",
    "brokers": LOOPBACK,
    "hosts": LOOPBACK,
}
EXISTING = {"tenant": "acme", "name": "main", "target": "main", "id": "1", "version": 1, "bucket": "photos"}

schemathesis.serializer.alias("application/wasm", "application/octet-stream")


def confined(value, address=None):
    if isinstance(value, dict):
        return {name: confined(item, ADDRESSES.get(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [confined(item, address) for item in value]
    return address if address and isinstance(value, str) else value


@schemathesis.hook
def before_call(context, case, kwargs):
    is_valid = case.meta.generation.mode.is_positive
    body = confined(case.body)
    if is_valid and isinstance(body, dict):
        body.update({name: EXISTING[name] for name in ("tenant", "target") if name in body})
    if isinstance(body, dict | list):
        case.body = body

    # The last name in the path stays as generated for a DELETE, for a tenant's PUT, and in every fourth other call.
    names = [part[1:-1] for part in case.path.split("/") if part.startswith("{")]
    path = case.meta.components.get("path")
    if not names or path and not path.mode.is_positive:
        return
    is_write = case.method == "DELETE" or case.method == "PUT" and names == ["tenant"]
    if is_write or case.path.endswith("}") and len(str(case.path_parameters[names[-1]])) % 4 == 0:
        last = names.pop()
        if is_write and case.path_parameters[last] == EXISTING.get(last):
            case.path_parameters[last] = "other"
    case.path_parameters.update({name: EXISTING[name] for name in names if name in EXISTING})
    # Nothing else would pass a precondition.
    if is_valid and len(str(case.headers)) % 4:
        for name in ("If-Match", "If-None-Match"):
            case.headers.pop(name, None)
