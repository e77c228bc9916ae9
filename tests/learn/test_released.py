"""A model that a release saved gives the answers that it gave then."""

import numpy as np
import pytest
from released_models import FOLDER, answers, jobs

import suffuse

pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
FILES = sorted(path for path in FOLDER.glob("*.npz") if not path.name.startswith("answers"))


@pytest.fixture(scope="module")
def inputs():
    return jobs()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_model_gives_its_answers_and_so_does_a_copy(path, inputs, tmp_path):
    name, version = path.stem.rsplit("-", 1)
    _, graph, _, _, attributes = inputs[name]
    expected = np.load(FOLDER / f"answers-{version}.npz")[name]
    suffuse.load_model(path).save(tmp_path / "copy.npz")
    for each in (path, tmp_path / "copy.npz"):
        found = answers(suffuse.load_model(each).predict(graph, attributes=attributes))
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-4)
