import pickle
import threading

import pytest
from samples import ENDS, TRIANGLES, TRIANGLES_CSV, graph_of

import suffuse
from suffuse.engine.memory import limit_of, using_memory
from suffuse.engine.threads import run_tasks, using_threads
from suffuse.errors import warn
from suffuse.progress import Reporter, reporter


def test_python_hears_of_arguments_and_the_command_of_flags(run, write):
    labels = write("labels.csv", "id,`weight`,size\na,X,1\n")
    with pytest.raises(
        suffuse.InputError, match="with `label_column`, from columns 'id', '`weight`'"
    ) as caught:
        suffuse.read_labels(labels)
    assert pickle.loads(pickle.dumps(caught.value)).template == caught.value.template
    edges = write("edges.csv", TRIANGLES_CSV)
    assert "with --label-column, from columns 'id', '`weight`'" in run("classify", edges, labels).err
    assert "--label-delimiter must be" in run("classify", edges, labels, "--label-delimiter", "ab").err
    assert "--delimiter must be" in run("classify", edges, labels, "--delimiter", "ab").err


def test_warnings_point_at_the_callers_line():
    with pytest.warns(suffuse.SuffuseWarning, match="not in any edge") as caught:
        suffuse.classify(graph_of(TRIANGLES), ENDS | {"z": "X"})
    assert caught[0].filename == __file__


def test_pool_threads_share_the_callers_context():
    both, ours = threading.Barrier(2, timeout=10), Reporter()

    def task(number):
        both.wait()
        warn(f"task {number}")
        return limit_of(None), reporter.get()

    token = reporter.set(ours)
    with using_threads(2), using_memory(10**12), pytest.warns(suffuse.SuffuseWarning) as caught:
        found = run_tasks(task, [0, 1])
    reporter.reset(token)
    assert found == [(10**12, ours)] * 2
    assert [each.filename for each in caught] == [__file__] * 2
