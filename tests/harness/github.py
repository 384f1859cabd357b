"""GitHub for the real `gh`, on the Unix socket FOLDER/socket. Each query is checked against the published SCHEMA.

Usage: github.py FOLDER SCHEMA. The repository me/app is FOLDER/app.git, and its pull requests are in FOLDER/pulls.json,
which a test may change. A commit's check fails if it has a file called `broken`. `lead` can write, and nobody else.
"""

import json
import re
import socketserver
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from graphql import GraphQLError, build_schema, graphql_sync

FOLDER = Path(sys.argv[1])
PULLS = FOLDER / "pulls.json"
SCHEMA = build_schema(Path(sys.argv[2]).read_text(), assume_valid=True)
LOG = """2026-01-02T03:04:05.1234567Z > npm test
2026-01-02T03:04:06.1234567Z \x1b[31mAssertionError\x1b[0m: the file broken exists
2026-01-02T03:04:06.2234567Z @.env !touch pwned
2026-01-02T03:04:07.1234567Z ##[error]Process completed with exit code 1.
2026-01-02T03:04:08.1234567Z Cleaning up orphan processes
"""


def git(*arguments):
    """Gives None where git fails."""
    done = subprocess.run(["git", "-C", FOLDER / "app.git", *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def stored():
    return json.loads(PULLS.read_text()) if PULLS.exists() else []


def store(pull):
    pulls = stored()
    pulls[pull["number"] - 1 : pull["number"]] = [pull]
    PULLS.with_suffix(".new").write_text(json.dumps(pulls))
    PULLS.with_suffix(".new").rename(PULLS)
    return {"pullRequest": described(pull)}


def user(login):
    return {"__typename": "User", "login": login}


def said(comment):
    return {"id": comment["body"], "body": comment["body"], "author": user(comment["by"]), "viewerDidAuthor": False}


def head_of(pull):
    return pull.get("merged") or git("rev-parse", pull["head"])


def merged_tree(pull):
    return git("merge-tree", "--write-tree", pull["base"], head_of(pull))


def described(pull):
    head = head_of(pull)
    git("update-ref", f"refs/pull/{pull['number']}/head", head)
    outcome = "FAILURE" if git("cat-file", "-t", f"{head}:broken") else "SUCCESS"
    run = {"__typename": "CheckRun", "databaseId": 7, "name": "test", "conclusion": outcome}
    rollup = {"state": outcome, "contexts": {"nodes": [run]}}
    comments = pull.get("comments", [])
    on_lines = [it for it in comments if "path" in it]
    return {
        "id": str(pull["number"]),
        "number": pull["number"],
        "url": f"https://github.com/me/app/pull/{pull['number']}",
        "state": pull["state"],
        "headRefName": pull["head"],
        "headRefOid": head,
        "baseRefName": pull["base"],
        "headRepositoryOwner": user(pull["by"]),
        "viewerDidAuthor": pull["by"] == "me",
        "mergeable": "MERGEABLE" if merged_tree(pull) else "CONFLICTING",
        "reviewDecision": pull.get("decision"),
        "comments": {"nodes": [said(it) for it in comments if it not in on_lines]},
        "reviews": {"nodes": []},
        "reviewThreads": {"nodes": [{**it, "isResolved": False, "comments": {"nodes": [said(it)]}} for it in on_lines]},
        "commits": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]},
    }


def numbered(number):
    if not 0 < int(number) <= len(stored()):
        raise GraphQLError(f"Could not resolve to a PullRequest with the number of {number}.")
    return stored()[int(number) - 1]


def repository(_, owner, name, **__):
    assert (owner, name) == ("me", "app")

    def listed(_, headRefName, states, **__):
        return {"nodes": [described(it) for it in stored() if it["head"] == headRefName and it["state"] in states]}

    return {
        "id": "app",
        "viewerDefaultMergeMethod": "SQUASH",
        "pullRequest": lambda _, number: described(numbered(number)),
        "pullRequests": listed,
    }


def create(_, input):
    if not git("rev-parse", "--verify", input["headRefName"]):
        raise GraphQLError("Head ref must be a branch")
    pull = {"number": len(stored()) + 1, "state": "OPEN", "by": "me", "title": input["title"], "body": input["body"]}
    return store(pull | {"head": input["headRefName"], "base": input["baseRefName"]})


def update(_, input):
    return store(numbered(input.pop("pullRequestId")) | input)


def merge(_, input):
    pull = numbered(input["pullRequestId"])
    head = head_of(pull)
    if input["expectedHeadOid"] != head:
        raise GraphQLError("Head branch was modified. Review and try the merge again.")
    squashed = git("commit-tree", merged_tree(pull), "-p", pull["base"], "-m", pull["title"])
    git("update-ref", f"refs/heads/{pull['base']}", squashed)
    return store(pull | {"state": "MERGED", "merged": head})


ROOT = {"repository": repository, "createPullRequest": create, "updatePullRequest": update, "mergePullRequest": merge}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200):
        if "dummy" not in self.headers.get("Authorization", ""):
            body, status = {"message": "Bad credentials"}, 401
        is_text = isinstance(body, str)
        data = (body if is_text else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def body(self):
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length))
        chunks = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks += chunk
        return chunks

    def do_POST(self):
        request = json.loads(self.body())
        self.reply(graphql_sync(SCHEMA, request["query"], ROOT, variable_values=request["variables"]).formatted)

    def do_GET(self):
        if self.path == "/repos/me/app/actions/jobs/7/logs":
            self.reply(LOG)
        elif match := re.fullmatch(r"/repos/me/app/collaborators/(\w+)/permission", self.path):
            self.reply({"permission": "write" if match[1] == "lead" else "read"})
        else:
            self.reply({"message": "Not Found"}, 404)


socketserver.UnixStreamServer(str(FOLDER / "socket"), Handler).serve_forever()
