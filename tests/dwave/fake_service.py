"""D-Wave's solver service on loopback: the real routes, and faults to order."""

import base64
import json
import os
import re
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from tests.dwave.fake_solvers import (
    FakeHybrid,
    FakeQpu,
    RejectedError,
    describe,
    require,
)

TOKEN = "FAKE-5ecre7-70ken"
NOW = "2025-01-01T00:00:00Z"
REGIONS = ("na-west-1", "eu-central-1")


class FakeService:
    """A context manager. `jobs` holds all that was accepted, and `charged` what it cost.

    Set `holding` to keep jobs pending, and `failing_from` to fail every job from that count on.
    It keeps the last `kept` jobs. Each region has an address, and `regions` has each request's.
    `hung`, `withholds` and `finish_solving` tell a virtual clock when time may pass.
    """

    def __init__(self, solvers=None):
        solvers = solvers or [FakeQpu(), FakeHybrid()]
        self.solvers = {solver.name: solver for solver in solvers}
        self.jobs, self.uploads, self.requests, self.charged = {}, {}, [], []
        self.holding, self.failing_from, self.cancellable = False, None, True
        self.kept, self.regions = 1000, []
        self.hung, self.closing = [], threading.Event()
        self._faults, self._held = [], []
        self._chip = ThreadPoolExecutor(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._chip.shutdown(cancel_futures=True)

    def environment(self, folder):
        """This process's environment, with Ocean pointed here and nowhere else."""
        config = folder / "dwave.conf"
        config.write_text(f"[defaults]\ncache_home = {folder / 'ocean'}\n")
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("DWAVE_") and not name.lower().endswith("_proxy")
        }
        return kept | {
            "DWAVE_CONFIG_FILE": str(config),
            "DWAVE_API_TOKEN": TOKEN,
            "DWAVE_API_ENDPOINT": self.url,
            "DWAVE_METADATA_API_ENDPOINT": self.url,
            "DWAVE_LEAP_API_ENDPOINT": self.url,
            "QKANC_JOURNAL": str(folder / "journal"),
        }

    def inject(self, route, fault, times=inf):
        """Spoil requests that start with `route`, such as "POST problems".

        The fault is an HTTP status, "hang", "drop", or "drop reply", which acts and then drops.
        """
        self._faults.append([route, fault, times])

    def heal(self):
        """End every fault, and solve what was held."""
        self._faults.clear()
        self.holding, self.failing_from = False, None
        while self._held:
            self._chip.submit(self._solve, *self._held.pop(0)).result()

    def statuses(self):
        return [job["status"] for job in self.jobs.values()]

    def finish_solving(self):
        """Wait for every job that is not being held."""
        self._chip.submit(lambda: None).result()

    def withholds(self):
        """Whether Ocean's client would poll for the last job for ever. It polls on after a 5xx."""
        return any(record["status"] == "PENDING" for record, *_ in self._held) or any(
            "GET problems/".startswith(route) and fault in range(500, 600) and times == inf
            for route, fault, times in self._faults
        )

    def fault_for(self, route):
        for fault in self._faults:
            if route.startswith(fault[0]) and fault[2] > 0:
                fault[2] -= 1
                return fault[1]
        return None

    def route(self, route, query, body, headers):
        """The JSON reply. A KeyError is a 404."""
        if route == "GET regions/":
            return [{"code": each, "name": each, "endpoint": self.url + each} for each in REGIONS]
        if match := re.fullmatch(r"GET solvers/remote/(.*)", route):
            chosen = [self.solvers[match[1]]] if match[1] else self.solvers.values()
            described = [filtered(describe(solver), query.get("filter")) for solver in chosen]
            return described[0] if match[1] else described
        if route == "POST problems/":
            replies = [self._submit(job) for job in json.loads(body)]
            require("error_code" not in replies[0] or len(replies) > 1, replies[0].get("error_msg"))
            return replies
        if route == "GET problems/":
            if "id" in query:
                found = list(map(self._job, query["id"].split(",")))
            else:
                found = [job for job in self._kept() if job["label"] == query.get("label")]
            if all(job["status"] == "PENDING" for job in found) and "timeout" in query:
                self.closing.wait(0.05)
            return list(map(without_answer, found))
        if match := re.fullmatch(r"GET problems/([^/]+)/?", route):
            return self._job(match[1])
        if route == "DELETE problems/":
            for job in (found := list(map(self._job, json.loads(body)))):
                self.before_cancelling(job)
                if job["status"] != "PENDING" or not self.cancellable:
                    raise RejectedError("Problem has been finished.", 409)
                job["status"] = "CANCELLED"
            return list(map(without_answer, found))
        return self._upload(route, body, headers)

    def before_cancelling(self, job):
        """Replace this to have a job finish just before the request to cancel it arrives."""

    def _kept(self):
        return list(self.jobs.values())[max(len(self.jobs) - self.kept, 0) :]

    def _job(self, name):
        if not any(self.jobs[name] is job for job in self._kept() or [None]):
            raise RejectedError("Problem is no longer kept.", 410)
        return self.jobs[name]

    def _submit(self, job):
        try:
            solver = self.solvers.get(job["solver"]["name"])
            require(solver and solver.identity == job["solver"], "no such solver")
            solve = solver.accept(job, self.uploads)
        except RejectedError as error:
            return {"error_code": 400, "error_msg": str(error)}
        record = {key: job.get(key) for key in ("type", "solver", "label", "params")}
        record |= {"id": str(uuid4()), "status": "PENDING", "submitted_on": NOW}
        number = len(self.jobs)
        self.jobs[record["id"]] = record
        if solver.status != "ONLINE":
            record.update(status="FAILED", error_message="Solver is offline.")
        reply = dict(record)
        if self.holding:
            self._held.append((record, solve, number))
        else:
            self._chip.submit(self._solve, record, solve, number)
        return reply

    def _solve(self, record, solve, number):
        if record["status"] != "PENDING":
            return
        if self.failing_from is not None and number >= self.failing_from:
            record.update(status="FAILED", error_message=f"Calibration lost (token {TOKEN})")
            return
        record["status"] = "IN_PROGRESS"
        answer, seconds = solve(number)
        self.charged.append(seconds)
        record.update(answer=answer, solved_on=NOW, status="COMPLETED")

    def _upload(self, route, body, headers):
        if route == "POST bqm/multipart":
            self.uploads[name := str(uuid4())] = {"parts": {}, "size": json.loads(body)["size"]}
            return {"id": name}
        if not (match := re.fullmatch(r"\w+ bqm/multipart/([^/]+)/(\w+)/?(\d*)", route)):
            raise KeyError(route)
        upload, action = self.uploads[match[1]], match[2]
        parts = upload["parts"]
        if action == "part":
            require(base64.b64decode(headers["Content-MD5"]) == md5(body).digest(), "bad part")
            parts[int(match[3])] = body
        elif action == "combine":
            ordered = [parts[number] for number in sorted(parts)]
            digests = b"".join(md5(part).digest() for part in ordered)
            require(json.loads(body)["checksum"] == md5(digests).hexdigest(), "bad checksum")
            require(sum(map(len, ordered)) == upload["size"], "bad size")
            upload["data"] = b"".join(ordered)
        return {
            "status": "UPLOAD_COMPLETED" if "data" in upload else "UPLOAD_IN_PROGRESS",
            "parts": [{"part_number": n, "checksum": md5(p).hexdigest()} for n, p in parts.items()],
        }


def without_answer(job):
    return {key: value for key, value in dict(job).items() if key != "answer"}


def filtered(description, fields):
    base, *changes = (fields or "all").split(",")
    return {
        key: value
        for key, value in description.items()
        if (f"-{key}" not in changes if base == "all" else f"+{key}" in changes)
    }


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        service, url = self.server.service, urlsplit(self.path)
        region, path = re.fullmatch(rf"/(?:({'|'.join(REGIONS)})/)?(.*)", url.path).groups()
        route = f"{self.command} {path}"
        service.regions.append(region)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "deflate":
            body = zlib.decompress(body)
        service.requests.append(route)
        token, fault = self.headers.get("X-Auth-Token"), service.fault_for(route)
        if token != TOKEN:
            fault = 401
        if fault == "hang":
            service.hung.append(route)
            service.closing.wait()
        if fault in ("hang", "drop"):
            return
        if isinstance(fault, int):  # a careless service, which quotes the token
            self.reply(fault, {"error_code": fault, "error_msg": f"refused for {token}"})
            return
        try:
            status, reply = (
                200,
                service.route(route, dict(parse_qsl(url.query)), body, self.headers),
            )
        except KeyError:
            status, reply = 404, {"error_code": 404, "error_msg": "not found"}
        except RejectedError as error:
            status, reply = error.status, {"error_code": error.status, "error_msg": str(error)}
        if fault != "drop reply":
            self.reply(status, reply)

    def reply(self, status, content):
        data, accept = json.dumps(content).encode(), self.headers.get("Accept", "")
        accept += "" if "version" in accept else "; version=1.0.0"
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", accept if "vnd" in accept else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass
