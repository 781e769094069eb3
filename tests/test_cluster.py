import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import start_cli_process, wait_until


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """Two nodes on loopback, with a core each."""
    home = tmp_path_factory.mktemp("home")
    # Ray asks the clouds' metadata services where it is, unless it finds this file.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every node on 127.0.0.1.
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1"}
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = {**node, "include_dashboard": False, "_system_config": checks}
    nodes = Cluster(initialize_head=True, head_node_args=head)
    try:
        nodes.add_node(**node)
        yield nodes
    finally:
        nodes.shutdown()


def test_output_matches_local_run_after_node_failure(
    cli, cluster, saved_model, parquet_directory, tmp_path
):
    import psutil

    arguments = "predict", saved_model, parquet_directory, "--keep", "row", "--out"
    (worker_node,) = cluster.worker_nodes
    raylet = psutil.Process(worker_node.all_processes["raylet"][0].process.pid)

    def list_workers():
        return [child for child in raylet.children() if "ray::Map" in " ".join(child.cmdline())]

    def count_batches():
        return len(list(tmp_path.glob(".ray.parquet.partial/*.safetensors")))

    with start_cli_process(*arguments, tmp_path / "ray.parquet", "--ray", cluster.address) as run:
        try:
            wait_until(lambda: run.poll() is not None or (count_batches() >= 3 and list_workers()))
            assert 3 <= count_batches() < 17, "the node must die with work still to do"
            for process in [*list_workers(), raylet]:
                process.kill()
            messages = run.communicate(timeout=240)[1]
        finally:
            run.kill()
    assert run.returncode == 0, messages
    assert "Joined 2 Ray nodes" in messages
    assert "30 of 30,000 texts were empty" in messages
    assert cli(*arguments, tmp_path / "local.parquet").code == 0
    assert_frame_equal(
        *(pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("ray", "local")),
        check_exact=True,
    )


def test_local_address_does_not_start_cluster(cli, saved_model, parquet_directory, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    result = cli("predict", saved_model, parquet_directory, "--ray", "local")
    assert (result.code, "running cluster" in result.err) == (2, True)
