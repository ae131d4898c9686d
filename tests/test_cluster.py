"""A Dask cluster of two worker processes on this machine."""

import os

import pandas as pd
import pytest

from biasbook.corpus.counting import count
from biasbook.corpus.files import sources
from biasbook.corpus.rewriting import swap_files
from biasbook.errors import UserError

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def shards(tmp_path):
    lines = sources.sample("no").read_bytes().splitlines(keepends=True)
    (folder := tmp_path / "shards").mkdir()
    for n in range(6):
        (folder / f"{n}.jsonl").write_bytes(b"".join(lines[n::6]))
    return folder


def arrange_one_death(client, marker):
    """The first worker to open the fourth shard dies there, in the middle of its task."""

    def install():
        import sys

        def die(event, arguments):
            if event == "open" and str(arguments[0]).endswith("shards/3.jsonl") and not marker.exists():
                marker.touch()
                os._exit(1)

        sys.addaudithook(die)

    client.wait_for_workers(2)
    client.run(install)


@pytest.mark.parametrize("with_a_death", [False, True])
def test_a_cluster_counts_like_one_machine(client, shards, tmp_path, with_a_death):
    if with_a_death:
        arrange_one_death(client, tmp_path / "died")
    there = count(shards, "no", "publish_year", scheduler=client.scheduler.address)
    here = count(sources.sample("no"), "no", "publish_year")
    pd.testing.assert_frame_equal(there.words(), here.words())
    pd.testing.assert_frame_equal(there.ratios(), here.ratios())
    assert (tmp_path / "died").exists() == with_a_death


def test_a_cluster_swaps_like_one_machine_when_a_worker_dies(client, shards, tmp_path):
    arrange_one_death(client, tmp_path / "died")
    swap_files(shards, tmp_path / "there", "no", scheduler=client.scheduler.address)
    swap_files(shards, tmp_path / "here", "no")
    there, here = (
        {p.name: p.read_bytes() for p in (tmp_path / name).iterdir()} for name in ("there", "here")
    )
    assert there == here and len(here) == 6 and (tmp_path / "died").exists()


def test_a_broken_record_on_a_worker_is_named(client, shards):
    (shards / "2.jsonl").write_text('{"text": "han"}\nno')
    with pytest.raises(UserError, match=r"2\.jsonl, line 2"):
        count(shards, "no", scheduler=client.scheduler.address)
