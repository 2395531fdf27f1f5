"""`--online`: remote plugins on the site, and private ones only when that is asked for."""

import os
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme

from defer_tools_cli.system.userdirs import cache_folder
from tests.publishing.client import ask, head
from tests.support.commands import commit_all, dtm, git, serving
from tests.support.files import (
    CATALOG,
    Script,
    catalog,
    hooks,
    marketplace,
    plugin,
    read_json,
    skill,
    under,
    write,
)
from tests.support.processes import wait_until
from tests.support.web import answer, web_server, zip_of

BASIC = "Basic " + b64encode(b"ann:sesame").decode()
WORD = "Oolongwise"


@contextmanager
def git_host(tls=None):
    """The repositories in `repos/`. Those named private* need a made-up credential."""
    host, root = SimpleNamespace(asked=[], is_open=threading.Event()), Path("repos").absolute()
    host.is_open.set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.asked.append(self.path)
            host.is_open.wait(60)
            path, _, query = self.path.removeprefix("http://git.test").partition("?")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_known = self.headers["Authorization"] == BASIC or "sesame" in str(self.headers)
            if path.startswith("/private") and not is_known and not (tls and self.connection.getpeercert()):
                return answer(self, status=401, **{"WWW-Authenticate": 'Basic realm="git"'})
            variables = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            done = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True)
            top, _, content = done.stdout.partition(b"\r\n\r\n")
            headers = dict(line.split(": ", 1) for line in top.decode().splitlines())
            return answer(self, content, int(headers.pop("Status", "200")[:3]), **headers)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        try:
            yield host
        finally:
            host.is_open.set()
            server.shutdown()


@pytest.fixture
def host():
    with git_host() as started:
        yield started


def far_files():
    return plugin("far") | {"README.md": f"# {WORD}\n", "skills/steep/SKILL.md": skill(f"{WORD} steeping.")}


def repository(name, files=None):
    return commit_all(write(f"repos/{name}", files or far_files()))


def list_far(url, *others, **source):
    entry = {"name": "far", "source": {"source": "url", "url": url} | source}
    write("team", marketplace("kettle") | {CATALOG: catalog("kettle", entry, *others)})


def export(*arguments, folder="site"):
    return dtm("export", f"../{folder}", "--url", "https://plugins.test/team", *arguments, cwd="team")


def page(name="far"):
    return Path(f"site/plugins/{name}.html").read_text("utf-8")


def files_with(word):
    return [
        path
        for path in Path("site").rglob("*")
        if path.is_file() and word.lower().encode() in path.read_bytes().lower()
    ]


def configure(key, value):
    git("config", "--global", "--add", key, value)


def assert_shown_only_with_credentials(*arguments):
    """Before and after a run that signs in, and whose fetch is kept."""
    for credentials in ([], ["--with-credentials"], []):
        result = export("--online", *arguments, *credentials)
        assert (WORD in page()) == bool(files_with(WORD[:6])) == bool(credentials), result.text
        assert (
            ("could not be fetched" in page()) == ("far was not fetched" in result.err) != bool(credentials)
        )


def test_a_fetched_plugin_is_shown_in_full_and_installs_as_before(host):
    files = far_files() | {"hooks/hooks.json": hooks("echo whistle"), ".gitignore": "hooks\n"}
    repository("open", under("inner", files) | {"outside.md": "Elsewhere."})
    git("add", "-Af", cwd="repos/open")
    commit = commit_all("repos/open")
    repository("open", {"inner/README.md": "Later."})
    needy = {"name": "needy", "source": "./plugins/needy", "dependencies": ["far"]}
    package = {"name": "packed", "source": {"source": "npm", "package": "packed"}}
    list_far(f"{host.url}/open", needy, package, source="git-subdir", path="inner", sha=commit)
    write("team/plugins/needy", plugin("needy"))
    export(folder="offline")
    assert not host.asked
    export("--online")
    assert all(text in page() for text in (WORD, "/far:steep", "echo whistle", commit[:12]))
    assert {path.parent.name for path in files_with(WORD[:6])} >= {"plugins", "files", "static"}
    assert not files_with("Elsewhere.")
    assert "echo whistle" in page("needy")
    assert "cannot fetch this npm source" in page("packed")
    assert read_json("site/marketplace.json") == read_json("offline/marketplace.json")
    assert sorted(os.listdir("site/archives")) == sorted(os.listdir("offline/archives"))
    host.asked.clear()
    assert export("--online", "--json").json["changed"] is False
    assert not host.asked


def test_an_unpinned_plugin_follows_its_branch(host):
    repository("open")
    list_far(f"{host.url}/open")
    export("--online")
    host.asked.clear()
    export("--online")
    assert all("/info/refs" in path for path in host.asked)
    repository("open", {"README.md": "Later."})
    export("--online")
    assert "Later." in page()


@pytest.mark.parametrize("damage", [{"files/README.md": "Damaged."}, {"fetch.json": '{"format": 2}'}])
def test_a_kept_fetch_that_cannot_be_trusted_is_fetched_again(host, damage):
    list_far(f"{host.url}/open", sha=repository("open"))
    export("--online")
    (kept,) = (cache_folder() / "fetched/public").iterdir()
    write(kept, damage)
    export("--online")
    assert WORD in page()
    assert read_json(kept / "fetch.json")["format"] == 1


def program(text):
    return str(write(Path.home(), {"program": Script(f"#!/bin/sh\n{text}\n")}) / "program")


def askpass():
    return program('case "$1" in User*) echo ann;; *) echo sesame;; esac')


def cookies():
    return write(Path.home(), {"cookies": "127.0.0.1\tFALSE\t/\tFALSE\t0\tid\tsesame\n"}) / "cookies"


SIGN_INS = {
    "helper": lambda url: configure("credential.helper", program("echo username=ann; echo password=sesame")),
    "core.askPass": lambda url: configure("core.askPass", askpass()),
    "GIT_ASKPASS": lambda url: os.environ.update(GIT_ASKPASS=askpass()),
    "SSH_ASKPASS": lambda url: os.environ.update(SSH_ASKPASS=askpass()),
    "netrc": lambda url: write(Path.home(), {".netrc": "machine 127.0.0.1 login ann password sesame\n"}),
    "header": lambda url: configure("http.extraHeader", "X-Token: sesame"),
    "header for a URL": lambda url: configure(f"http.{url}/.extraHeader", "X-Token: sesame"),
    "header in a variable": lambda url: os.environ.update(
        GIT_CONFIG_PARAMETERS="'http.extraHeader=X-Token: sesame'"
    ),
    "cookies for a URL": lambda url: configure(f"http.{url}/.cookieFile", cookies()),
    "insteadOf": lambda url: configure(f"url.{url.replace('://', '://ann:sesame@')}/.insteadOf", f"{url}/"),
}


@pytest.mark.parametrize("way", SIGN_INS)
def test_no_sign_in_is_used_unasked(host, way):
    list_far(f"{host.url}/private", sha=repository("private"))
    SIGN_INS[way](host.url)
    assert_shown_only_with_credentials()
    assert "--with-credentials" in page()
    assert not files_with("sesame")


def test_the_settings_of_the_repository_around_are_not_used(host):
    repository("private")
    list_far(f"{host.url}/private")
    commit_all("team")
    git("config", "http.extraHeader", "X-Token: sesame", cwd="team")
    export("--online")
    assert len(host.asked) == 1
    assert "private or does not exist" in page()


def test_a_private_submodule(host):
    commit = repository("private")
    repository("open", {".gitmodules": '[submodule "inner"]\npath = inner\nurl = ../private\n'})
    git("update-index", "--add", "--cacheinfo", f"160000,{commit},inner", cwd="repos/open")
    git("commit", "-qm", "Add", cwd="repos/open")
    list_far(f"{host.url}/open", source="git-subdir", path="inner")
    SIGN_INS["helper"](host.url)
    assert_shown_only_with_credentials()


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_ssh(host, is_rewritten):
    os.environ.update(GIT_SSH_COMMAND=program('cd "$REPOS" && eval "$2"'), GIT_SSH_VARIANT="simple")
    os.environ["REPOS"] = str(Path("repos").absolute())
    configure("url.git@127.0.0.1:.insteadOf", f"{host.url}/")
    list_far(f"{host.url}/private" if is_rewritten else "git@127.0.0.1:private", sha=repository("private"))
    assert_shown_only_with_credentials()


def test_certificate_authorities_are_kept_and_a_client_certificate_is_not():
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL
    authority.cert_pem.write_to_path(Path.home() / "authority.pem")
    authority.issue_cert("ann.test").private_key_and_cert_chain_pem.write_to_path(Path.home() / "ann.pem")
    with git_host(tls) as host:
        configure(f"http.{host.url}.sslCAInfo", "~/authority.pem")
        configure("http.sslCert", "~/ann.pem")
        os.environ["GIT_SSL_KEY"] = str(Path.home() / "ann.pem")
        list_far(f"{host.url}/private", sha=repository("private"))
        assert_shown_only_with_credentials()
        assert "private or does not exist" in page()


def test_a_proxy_and_instead_of_are_kept(host):
    configure("http.proxy", host.url)
    configure("url.http://ann:sesame@git.test/.insteadOf", "https://old.test/")
    list_far("https://old.test/open", sha=repository("open"))
    export("--online")
    assert WORD in page()


def test_a_failure_does_not_tell_visitors_of_the_mirror(host):
    configure(f"url.{host.url}/inner-mirror/.insteadOf", "https://old.test/")
    list_far("https://old.test/absent")
    assert "inner-mirror" in export("--online").err
    assert "could not be fetched" in page()
    assert not files_with("inner-mirror")


@pytest.mark.parametrize("address", ["https://ann:sesame@{}/far.zip", "https://{}/far.zip?token=sesame"])
def test_an_archive(address):
    archive = zip_of(write("far", far_files()))

    def guarded(handler):
        is_known = handler.headers["Authorization"] == BASIC or "sesame" in f"{handler.path}{handler.headers}"
        answer(handler, archive, 200 if is_known else 401)

    os.environ["SSL_CERT_FILE"] = str(Path.home() / "authority.pem")
    write(Path.home(), {".netrc": "machine 127.0.0.1 login ann password sesame\n"})
    with web_server({"/far.zip": guarded}, os.environ["SSL_CERT_FILE"]) as url:
        source = {"source": "archive", "url": address.format(url[8:]), "sha256": sha256(archive).hexdigest()}
        exception = 'plugin = "far"\nrule = "secret-literal"\nreason = "Made up."\n'
        entry = {"name": "far", "source": source, "headers": {"X-Token": "sesame"}}
        write("team", {CATALOG: catalog(entry), "dtm.toml": f"[[policy.exceptions]]\n{exception}"})
        assert_shown_only_with_credentials("--force")


def test_credentials_need_online():
    assert "needs --online" in dtm("serve-marketplace", "--with-credentials", code=2).err


@pytest.mark.process
def test_the_server_does_not_wait_and_follows_edits(host):
    list_far(f"{host.url}/open", sha=repository("open"))
    host.is_open.clear()
    with serving("--online", "-m", "team") as server:
        commit = head(server)
        assert b"being fetched" in ask(server, "/plugins/far").body
        host.is_open.set()
        wait_until(lambda: WORD.encode() in ask(server, "/plugins/far").body)
        assert head(server) == commit
        SIGN_INS["helper"](host.url)
        list_far(f"{host.url}/private", sha=repository("private"))
        wait_until(lambda: b"private or does not exist" in ask(server, "/plugins/far").body)
        host.is_open.clear()
        host.asked.clear()
        list_far(f"{host.url}/open", sha=repository("open", {"README.md": "Later."}))
        wait_until(lambda: host.asked)
        server.process.terminate()
        assert server.process.wait(4) == 0
