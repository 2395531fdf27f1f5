import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from scripts.announcement import read_announcement


def main(work: Path, official: Path) -> None:
    root = Path(shutil.copytree(official, work / "official", symlinks=True))
    command = ["dtm", "serve-marketplace", "--port", "0", "--json", "-m", str(root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = read_announcement(server)["url"]
            _compare(url, work)
            print(f"Peak memory: {_peak_megabytes(server.pid)} MB")
            _stress(url, root)
            print(f"Peak memory after that: {_peak_megabytes(server.pid)} MB")
        finally:
            server.terminate()


def _compare(url: str, work: Path) -> None:
    # git http-backend serves the very same commit, already packed.
    subprocess.run(["git", "clone", "-q", "--bare", url, work / "marketplace.git"], check=True)
    with _HttpBackend(("127.0.0.1", 0), _Cgi) as backend:
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        other = f"http://127.0.0.1:{backend.server_port}/marketplace.git"
        for count, rounds in ((1, 31), (50, 3)):
            runs = [(_clones(url, count, count), _clones(other, count, count)) for _ in range(rounds)]
            ours, theirs = (median(column) for column in zip(*runs, strict=True))
            print(
                f"{count} at once: {ours:.2f} s; git http-backend: {theirs:.2f} s; ratio {ours / theirs:.2f}"
            )
        backend.shutdown()


def _stress(url: str, root: Path) -> None:
    stop = threading.Event()

    def edit() -> None:
        while not stop.wait(0.05):
            (root / "plugins" / "code-review" / "README.md").write_text(str(time.time()))

    threading.Thread(target=edit).start()
    try:
        print(f"200 clones during continuous edits all succeeded, in {_clones(url, 200, 20):.0f} s.")
    finally:
        stop.set()
    commit = subprocess.check_output(["git", "ls-remote", url, "HEAD"])[:40]
    body = b"0032want %s\n00000009done\n" % commit
    request = (
        b"POST /marketplace.git/git-upload-pack HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    )
    with ExitStack() as stalled:
        for _ in range(20):
            client = stalled.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", urlsplit(url).port))
            client.sendall(request % len(body) + body)
        print(f"A clone beside 20 stalled clients took {_clones(url, 1, 1):.2f} s.")


def _clones(url: str, count: int, at_once: int) -> float:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(at_once) as pool:
        start = time.perf_counter()
        commands = (
            ["git", "clone", "-q", "--depth", "1", url, f"{folder}/{number}"] for number in range(count)
        )
        list(pool.map(subprocess.check_call, commands))
        return time.perf_counter() - start


def _peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


class _HttpBackend(ThreadingHTTPServer):
    request_queue_size = 256


class _Cgi(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        path, _, query = self.path.partition("?")
        variables = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        variables |= {"GIT_PROJECT_ROOT": os.getcwd(), "GIT_HTTP_EXPORT_ALL": "1"}
        variables |= {
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.0 200 OK\r\n")
        subprocess.run(
            ["git", "http-backend"], input=body, stdout=self.connection.fileno(), env=os.environ | variables
        )

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Stay off the terminal."""
