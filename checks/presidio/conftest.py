import json
import threading
from pathlib import Path

import flask
import pytest
from presidio_analyzer import AnalyzerRequest
from werkzeug.serving import make_server

from checks.presidio.offline import analyzer
from tests.support.fixtures import loopback_only, provider  # noqa: F401
from tests.support.offline import go_offline

go_offline()


def pytest_addoption(parser):
    parser.addoption("--spacy-model", help="the folder of en_core_web_sm")


@pytest.fixture(scope="session")
def presidio_url(pytestconfig):
    """Presidio's package has the analyzer and its request type. Only its image has the route around them."""
    folder = pytestconfig.getoption("spacy_model")
    if not (folder and Path(folder).is_dir()):
        pytest.exit("These tests need spaCy's small model. Run: nox -s presidio", returncode=2)
    engine, app = analyzer(folder), flask.Flask(__name__)

    @app.post("/analyze")
    def analyze():
        asked = AnalyzerRequest(flask.request.get_json())
        found = engine.analyze(asked.text, asked.language, entities=asked.entities)
        return json.dumps([each.to_dict() for each in found]), {"content-type": "application/json"}

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/analyze"
    server.shutdown()
    server.server_close()
