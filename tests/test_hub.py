"""Downloads, against a stand-in for the Hub on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from biasbook.data import catalogue

pytestmark = pytest.mark.slow

COMMIT = "a" * 40
# Pauses are skipped, and a long one is a failure.
SCRIPT = (
    "import sys, time; time.sleep = lambda seconds: seconds > 10 and exit('waited');"
    "from biasbook.cli import main; exit(main(sys.argv[1:]))"
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        name, fault = self.path.rpartition("/")[2], self.server.fault
        content = self.server.files.get(name) if "/resolve/" in self.path else None
        weights = name.endswith(".bin")
        status, headers = 200, {"ETag": hashlib.sha1(content or b"").hexdigest()}
        if fault == "gated":
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif fault == "limited" or (fault == "limited later" and weights and self.command == "GET"):
            status, headers = 429, {"Retry-After": "240"}
        elif content is None:
            status, headers = 404, {"X-Error-Code": "EntryNotFound"}
        content = content if status == 200 else b""
        self.send_response(status)
        for header in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET" and not (fault == "breaking" and weights):
            self.wfile.write(content)

    do_GET = do_HEAD

    def do_CONNECT(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, masked, masked_folder):
    torch.save(masked.network.state_dict(), tmp_path / "pytorch_model.bin")
    files = [tmp_path / "pytorch_model.bin", *masked_folder.glob("*.json")]
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.fault, server.asked = {path.name: path.read_bytes() for path in files}, "", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"

        def run(*arguments, proxy=False):
            own = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
            own |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_CACHE": str(tmp_path / "cache/hub")}
            own |= {"HF_ENDPOINT": f"http://{address}", "HF_HUB_OFFLINE": "0"}
            own.pop("PYTEST_CURRENT_TEST")  # Under which transformers behaves otherwise.
            if proxy:
                own |= {"HF_ENDPOINT": f"https://{address}", "HTTPS_PROXY": f"http://{address}"}
            arguments = arguments or ("probe", "_ blir", "--model", "some/model", "--language", "no")
            process = subprocess.run(
                [sys.executable, "-c", SCRIPT, *arguments], env=own, capture_output=True, text=True
            )
            assert "Traceback" not in process.stderr and "waited" not in process.stderr, process.stderr
            return process

        server.run = run
        yield server
        server.shutdown()


def test_a_download_shows_progress_converts_nothing_and_serves_when_the_hub_does_not(hub):
    first = hub.run()
    assert first.returncode == 0 and "pytorch_model.bin: 100%" in first.stderr, first.stderr
    assert not [path for path in hub.asked if "discussions" in path or "commits" in path or "refs" in path]
    assert hub.run(proxy=True).stdout == first.stdout
    hub.fault = "limited"
    assert hub.run().stdout == first.stdout


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("gated", "Accept its terms"),
        ("limited", "rate limit"),
        ("limited later", "rate limit"),
        ("breaking", "Check the connection"),
        ("proxy", "ProxyError"),
    ],
)
def test_a_failure_names_its_cause(hub, fault, message):
    hub.fault = fault
    process = hub.run(proxy=fault == "proxy")
    assert process.returncode == 1 and message in process.stderr.splitlines()[-1], process.stderr


def test_a_models_own_code_comes_from_the_commit_that_was_trusted(hub):
    hub.files["own.py"] = b"import transformers\nclass Model(transformers.BertForMaskedLM): pass\n"
    config = json.loads(hub.files["config.json"]) | {"auto_map": {"AutoModelForMaskedLM": "own.Model"}}
    hub.files["config.json"] = json.dumps(config).encode()
    process = hub.run("probe", "_ blir", "--model", "some/model", "--language", "no", "--trust-remote-code")
    assert process.returncode == 0, process.stderr
    assert {path.split("/")[-2] for path in hub.asked if path.endswith("own.py")} == {COMMIT}


def test_a_broken_download_leaves_the_other_models_to_go_on(hub, masked_folder, tmp_path):
    hub.fault = "breaking"
    models = ["--model", "some/model", "--model", masked_folder, "--language", "no"]
    process = hub.run("build", *models, "--chapter", "report_card", "--out", tmp_path / "out")
    assert (
        process.returncode == 1
        and "Check the connection" in process.stderr
        and "index.html" in process.stdout
    )
    assert (
        tmp_path / "out/results" / catalogue.slug(str(masked_folder), "no") / "report_card/run.json"
    ).exists()
