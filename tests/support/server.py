"""A real `mlflow server` on loopback, which a test can stop, suspend, or put behind a gateway."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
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
    """A reverse proxy's URI. It answers by itself with any status that `verdict` returns."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = verdict(self), b"Stopped at the gateway"
            if status is None:
                headers = {"Content-Type": self.headers.get("Content-Type")}
                url = server.uri + self.path
                answer = requests.request(self.command, url, data=body, headers=headers)
                status, content = answer.status_code, answer.content
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
