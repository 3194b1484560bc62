import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# With torch, Qiskit and SymPy loaded, each full collection of garbage has millions of objects.
gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def real_tables():
    """The folder of public tables, which are not part of the repository."""
    folder = os.environ.get("QKANC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("QKANC_DATA does not name a folder of tables")
    return Path(folder).resolve()
