"""The short run of the workers' faults. `benchmarks/workers.py` is the long one."""

import os
from unittest.mock import patch

import pytest

from proofplay_dagster_tests.faults import workers


@pytest.mark.timeout(1200)
def test_a_suspended_workers_import_goes_to_another(network, tmp_path):
    with patch.dict(os.environ):
        outcome = workers.ordeal(network.home, tmp_path, [workers.SUSPENDED], None, screens=20, tell=print)
    assert outcome.audit.is_clean and outcome.audit.played, outcome.audit
    assert outcome.books["duplicates"]
