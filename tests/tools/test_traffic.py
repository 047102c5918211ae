"""--traffic: the cost of each request, the remedy for a conflict, and the reports."""

import json
from pathlib import Path

import pytest

from tests.harness import ASYNCCHECK, compile_cuda, run, run_checked

SOURCE = Path(__file__).parent / "programs/traffic.cu"
REQUESTS = 3 * 2 * 5
SWIZZLE = "pad each row of {} bytes by {}, or swizzle, in columns of {} bytes: `column ^ ({})`"
# The transactions of one request, the ideal number, and the remedy.
COSTS = {
    "load_shared<float, 1, 1>": (1, 1, None),
    "load_shared<float, 2, 1>": (2, 1, SWIZZLE.format(8, 4, 4, "row / 16 % 2")),
    "load_shared<float, 32, 1>": (32, 1, SWIZZLE.format(128, 4, 4, "row % 32")),
    "load_shared<float, 33, 1>": (1, 1, None),
    "load_shared<float, 32, 32>": (1, 1, None),
    "load_shared<double, 1, 1>": (2, 2, None),
    "load_shared<double, 1, 2>": (1, 1, None),
    "load_shared<double, 16, 1>": (32, 2, SWIZZLE.format(128, 8, 8, "row % 16")),
    "load_shared<float4, 1, 1>": (4, 4, None),
    "load_shared<float4, 1, 2>": (2, 2, None),
    "load_shared<float4, 1, 32>": (2, 2, None),
    "load_shared<float4, 4, 1>": (16, 4, SWIZZLE.format(64, 16, 16, "row / 2 % 4")),
    "load_matrices<128>": (32, 4, SWIZZLE.format(128, 16, 16, "row % 8")),
    "load_matrices<144>": (4, 4, None),
    "store_global<1, 0>": (4, 4, None),
    "store_global<1, 1>": (5, 4, None),
    "store_global<8, 0>": (32, 4, None),
}


@pytest.mark.parametrize("device", ["h100", pytest.param("gpu", marks=pytest.mark.gpu(arch=90))])
def test_each_request_has_its_cost_and_is_no_finding(device):
    done = run_checked([compile_cuda(SOURCE)], "--traffic", "--blocks", "auto", device=device)
    assert (done.status, done.findings) == (0, [])
    found = {
        record["kernel"].removeprefix("void ").split("(")[0]: (
            record["transactions"] / record["requests"],
            record["ideal_transactions"] / record["requests"],
            record.get("remedy"),
        )
        for record in done.of_type("traffic")
        if (record["space"], record["access"])
        == (("shared", "load") if "load_" in record["kernel"] else ("global", "store"))
        and record["requests"] == REQUESTS
    }
    assert found == COSTS


def test_it_is_off_unless_asked_for():
    assert run_checked([compile_cuda(SOURCE)]).of_type("traffic") == []


def test_the_reports_put_the_worst_line_first(tmp_path):
    log = tmp_path / "log.jsonl"
    assert run_checked([compile_cuda(SOURCE)], "--traffic", "--log", str(log)).status == 0
    text, page, data = (run([ASYNCCHECK, "report", "--format", form, log]).stdout for form in ("text", "html", "json"))
    assert "32.0 wavefronts for each of 30 requests, where 1.0 would do" in text.split("TRAFFIC")[1].split("-->")[0]
    assert "The bank that each lane touches" in page and "tile[threadIdx.x % 32 / sharing * stride]" in page
    assert json.loads(data)["traffic"][0]["lanes"] == [1024 + 128 * lane for lane in range(32)]
