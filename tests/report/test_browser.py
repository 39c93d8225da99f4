"""Pages as a real browser shows them."""

import numpy as np
import pytest

from tests.helpers import TEST
from tests.report.browser import CHROMIUM, browser
from tests.report.slides import write_slides

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on the PATH")
GREEN = (110, 200, 110)


@pytest.fixture(scope="module")
def chromium():
    with browser() as opened:
        yield opened


def bounds(mask):
    """Left, top, right and bottom."""
    ys, xs = np.nonzero(mask)
    return np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])


@pytest.mark.parametrize(("tool", "width"), [("trident", 1366), ("trident", 390), ("clam", 1366), ("stamp", 1366)])
def test_the_overlay_lies_on_its_tile_and_follows_the_slider(mil, chromium, tool, width):
    write_slides(tool, tumour=GREEN)
    mil("train", "slides", "--labels=labels.csv", "-o", "model", "--method=smile")
    images = [] if tool == "stamp" else ["--images=thumbnails"]
    mil("explain", "slides", "-m", "model", "--bag=s1", "--report=page.html", *images)
    chromium.open("page.html", width)
    chromium.value("document.querySelectorAll('.ring').forEach(each => each.remove())")
    box, shots = chromium.box("svg.map image"), {}
    for key in ("Home", "End"):
        chromium.press("input[type=range]", key)
        shots[key] = np.asarray(chromium.screenshot(box), int)
    clear, covered = shots.values()
    tumour = bounds(np.abs(clear - GREEN).max(axis=2) < 25)
    assert bounds(np.abs(covered - (242, 80, 10)).max(axis=2) < 45) == pytest.approx(tumour, abs=2)
    assert np.ptp(tumour[::2]) > 20  # pixels


@pytest.mark.parametrize(
    "line", [["explain", TEST, "-m"], ["evaluate", TEST, "-m"], ["inspect"]], ids=lambda line: line[0]
)
def test_a_page_fetches_nothing_and_fits_a_phone(mil, chromium, sample_model, line):
    mil(*line, sample_model, "--report=page.html")
    chromium.open("page.html", width=360)
    fetched = [each["request"]["url"] for each in chromium.reported("Network.requestWillBeSent")]
    assert [url.rpartition("/")[2] for url in fetched if not url.startswith("data:")] == ["page.html"]
    assert chromium.value("document.documentElement.scrollWidth") == 360 and not chromium.reported("Log.entryAdded")
