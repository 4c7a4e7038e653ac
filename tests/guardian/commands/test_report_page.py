"""The report's page, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.guardian.commands.audit_lines import OPENAI, call, verdict, write

MARKUP = '"></title></svg><img src=x><script>1</script>&lt;'
# The page forbids scripts, so it is measured from a frame around it.
MEASURE = """<!doctype html><iframe src="report.html" width="1200" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const frame = page.querySelector("svg").getBoundingClientRect();
  const outside = box => box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom;
  document.querySelector("pre").textContent = JSON.stringify({
    foreign: all("script, img, link, [src], [href]").length,
    rows: all("tbody tr").map(row => [...row.cells].map(cell => cell.textContent)),
    labels: all("svg g > title").map(title => title.textContent),
    clipped: all("svg text").filter(text => outside(text.getBoundingClientRect())).length,
    bands: all("svg path").map(band => [band.textContent, getComputedStyle(band).fill, band.getBBox().width]),
    scrolls: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.fixture
def chromium(tmp_path):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files"
    )
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    return [program, *flags.split(), offline, *as_root, f"--user-data-dir={tmp_path / 'profile'}"]


def test_the_page_draws_the_flows_and_keeps_names_as_text(command, chromium, tmp_path):
    odd = {"model": MARKUP, "provider": MARKUP}
    verdicts = [
        *call(),
        *call(sent={"model": "house-model", "provider": "inhouse"}),
        *call(
            odd,
            agent=MARKUP,
            user="u" * 250,
            purpose=MARKUP,
            watched=[{"rule_id": MARKUP, "decision": "deny"}],
        ),
        verdict("modelCallRequest", decision="deny", blocked=True, asked=OPENAI, purpose="helper"),
    ]
    page, frame = tmp_path / "report.html", tmp_path / "frame.html"
    assert command("report", write(tmp_path / "audit.jsonl", verdicts), "--html", page)[0] == 0
    assert page.stat().st_mode & 0o077 == 0
    frame.write_text(MEASURE)

    shown = subprocess.run(
        [*chromium, "--dump-dom", frame.as_uri()], capture_output=True, text=True, timeout=150
    )
    measured = re.search(r"<pre>(.+?)</pre>", shown.stdout, re.S)
    assert measured, shown.stderr
    seen = json.loads(html.unescape(measured[1]))

    assert (seen["foreign"], seen["clipped"], seen["scrolls"]) == (0, 0, False)
    assert [row[0] for row in seen["rows"]].count(MARKUP) == 5
    assert seen["labels"].count(MARKUP) == 3
    assert ["helpdesk", "3", "1", "1", "0", "2,000", "1,000", "$0.0060+"] in seen["rows"]
    tips, colours, widths = zip(*seen["bands"], strict=True)
    assert {"main to inhouse: 1 call, rerouted", "helper to (never left): 1 call, never left"} < set(tips)
    assert len(set(colours)) == 4
    assert min(widths) > 100


def test_the_picture_folds_many_names_into_one_node(command, tmp_path):
    verdicts = [line for number in range(30) for line in call(agent=f"agent-{number}")]
    page = command("report", write(tmp_path / "audit.jsonl", verdicts), "--html")[1]
    assert "(others) to main: 22 calls" in page
