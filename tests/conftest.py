import os
import socket
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder, and check its exit status."""

    def run(*arguments, status=0, env=None, limits=None):
        # Set in the child itself, since forking is unsafe once JAX has started its threads.
        capped = "".join(
            f"resource.setrlimit(resource.RLIMIT_{name}, ({most}, {most})); "
            for name, most in (limits or {}).items()
        )
        script = f"import resource; {capped}import hierrl.__main__"
        done = subprocess.run(
            [
                sys.executable,
                *(["-c", script] if limits else ["-m", "hierrl"]),
                *map(str, arguments),
            ],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"COLUMNS": "80"} | (env or {}),
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
