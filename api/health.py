from django.http import HttpRequest, HttpResponse

from api.resource import json_response


def healthz(request: HttpRequest) -> HttpResponse:
    return json_response({"status": "ok"})
