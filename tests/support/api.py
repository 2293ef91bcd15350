"""The HTTP API, with every request and answer held to the OpenAPI file."""
import re

import jsonschema

from service import wait_for


def closed(schema):
    """So that a member which is not described fails too."""
    if isinstance(schema, dict):
        return {**({"additionalProperties": False} if "properties" in schema else {}),
                **{key: closed(value) for key, value in schema.items()}}
    return schema


class Described:
    def __init__(self, service):
        self.service, self.used = service, set()
        self.document = closed(service.api("openapi.json"))

    def __call__(self, route, method="GET", body=None, status=None):
        route = route if route.startswith("/") else "/api/v1/" + route
        path, = (path for path in self.document["paths"] if re.fullmatch(path.replace("{id}", "[^/]+"), route))
        operation = self.document["paths"][path][method.lower()]
        if isinstance(body, dict):
            self.validate(body, operation["requestBody"])
        given, answer = self.service.request(method, route, body)
        assert given == status if status else given < 300, answer
        response = operation["responses"].get(str(given), operation["responses"]["default"])
        if "$ref" in response:
            assert given >= 400
            response = self.document["components"]["responses"]["Error"]
        if isinstance(answer, bytes):
            assert answer.startswith(b"\x89PNG") == ("image/png" in response.get("content", {}))
        else:
            self.validate(answer, response)
        self.used.add(operation["operationId"])
        return answer

    def validate(self, value, message):
        schema = message["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator({**schema, "components": self.document["components"]}).validate(value)

    def unused(self):
        return {operation["operationId"] for item in self.document["paths"].values()
                for method, operation in item.items() if method != "parameters"} - self.used


def is_tidy(service):
    jobs = service.folder / "jobs"
    return wait_for(lambda: set(jobs.iterdir()) == {jobs / "arrays", jobs / "lock"}
                    and not any((jobs / "arrays").iterdir()))


def upload(api, array):
    return {"array": api("arrays", "POST", array.tobytes())["id"], "type": array.dtype.name}


def ended(api, job):
    return wait_for(lambda: (now := api(job))["ended"] and now)
