from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and reference posteriors beside the checkout, if any."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data are not beside this checkout")
    return folder
