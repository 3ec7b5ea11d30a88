"""A real `mlflow server` on loopback, which a test can stop, suspend, or put behind a gateway."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import requests


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder, *options, backend=None, python=sys.executable, environment=None):
        self.folder, self.port = folder, free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.options, self.python, self.environment = options, python, environment or {}
        self.backend = backend or f"sqlite:///{folder / 'server.db'}"
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [self.python, "-m", "mlflow", "server", "--workers", "1"]
        command += ["--host", "127.0.0.1", "--port", str(self.port)]
        command += ["--backend-store-uri", self.backend, *self.options]
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | self.environment, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                requests.get(f"{self.uri}/health", timeout=5).raise_for_status()
            except requests.RequestException:
                time.sleep(0.2)
            else:
                return self
        self.stop()
        raise RuntimeError((self.folder / "server.log").read_text())

    def processes(self):
        if self.process is None or self.process.poll() is not None:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    @contextmanager
    def suspended(self):
        """It accepts connections, and answers none."""
        processes = self.processes()
        for process in processes:
            process.suspend()
        try:
            yield
        finally:
            for process in processes:
                process.resume()

    def stop(self):
        processes = self.processes()
        for process in processes:
            process.kill()
        psutil.wait_procs(processes, timeout=3)
        self.process = None


@contextmanager
def gateway(server, *, port=0, verdict=lambda request: None):
    """A reverse proxy's URI. It answers by itself with whatever `verdict` returns but None.

    That is a status, or a status and a body of JSON. A request has `command`, `path`, `headers`
    and `body`, and `request.forward()` lets it take effect although its answer is replaced.
    """

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            headers = {name: text for name, text in self.headers.items() if name.lower() != "host"}
            url = server.uri + self.path
            answer = requests.request(self.command, url, data=self.body, headers=headers)
            return answer.status_code, answer.content

        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            match verdict(self):
                case None:
                    status, content = self.forward()
                case (status, body):
                    content = json.dumps(body).encode()
                case status:
                    content = b"Stopped at the gateway"
            with suppress(ConnectionError):  # The client has been killed.
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
