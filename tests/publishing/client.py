import itertools
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from tests.support.commands import git

UPLOAD = "/marketplace.git/git-upload-pack"
_numbers = itertools.count()


def ask(server, path="/", body=None, method=None, **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), path, body, named)
        response = connection.getresponse()
        response.body = response.read()
        return response


def clone(server, *options):
    folder = Path.home() / f"clone{next(_numbers)}"
    git("clone", "-q", *options, server.url, folder)
    return folder


def head(server):
    return git("ls-remote", server.url, "HEAD").split()[0]


def wanting(commit):
    return f"0032want {commit}\n00000009done\n".encode()
