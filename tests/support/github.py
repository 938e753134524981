"""Plays GitHub's REST API for one pull request, in the shapes of its "Issue comments" reference."""

import json
import re

from tests.support.mock import Raw

BOT, REPOSITORY, TOKEN = "github-actions[bot]", "acme/shop", "ghs_marker"
_TOO_LONG = {
    "message": "Validation Failed",
    "errors": [{"field": "data", "message": "Body is too long (maximum is 65536 characters)"}],
}


class GitHub:
    def __init__(self, mock, folder):
        self.mock, self.folder = mock, folder
        self.comments, self.head, self.is_read_only = [], "a" * 40, False
        mock.answer(self._answer)

    def add(self, login, body):
        number = max((each["id"] for each in self.comments), default=0) + 1
        url = f"https://github.com/{REPOSITORY}/pull/7#issuecomment-{number}"
        user = login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        self.comments.append({"id": number, "html_url": url, "body": body, "user": user})
        return self.comments[-1]

    @property
    def ours(self):
        return [each["body"] for each in self.comments if (each["user"] or {}).get("login") == BOT]

    def job(self, commit=None):
        """The variables that a runner sets for a job of this commit."""
        event = {"pull_request": {"number": 7, "head": {"sha": commit or self.head}}}
        (self.folder / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_API_URL": self.mock.origin,
            "GITHUB_SERVER_URL": "https://github.com",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "99",
            "GITHUB_SHA": "f" * 40,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "step-summary"),
            "RUNNER_TEMP": str(self.folder),
        }

    def _answer(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Raw(401, {"message": "Bad credentials"})
        path = request.path.removeprefix(f"/repos/{REPOSITORY}/")
        if request.method == "GET":
            reads = {"pulls/7": self._pull, "issues/7/comments": self._page}
            return reads[path](request)
        if self.is_read_only:
            return Raw(403, {"message": "Resource not accessible by integration"})
        if request.method != "DELETE" and len(request.body["body"]) > 65_536:
            return Raw(422, _TOO_LONG)
        if (request.method, path) == ("POST", "issues/7/comments"):
            return Raw(201, self.add(BOT, request.body["body"]))
        number = int(re.fullmatch(r"issues/comments/(\d+)", path)[1])
        [comment] = [each for each in self.comments if each["id"] == number]
        if request.method == "DELETE":
            self.comments.remove(comment)
            return Raw(204)
        comment["body"] = request.body["body"]
        return comment

    def _pull(self, request):
        return {"number": 7, "head": {"sha": self.head}}

    def _page(self, request):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        link = f'<{self.mock.origin}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
        more = {"Link": link} if len(self.comments) > page * size else {}
        return Raw(200, self.comments[(page - 1) * size : page * size], more)
