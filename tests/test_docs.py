"""The manual's `sh` and `python` blocks run, in order, in the demo's folder; and so do the docstrings' examples."""

import doctest
import inspect
import re

import pytest
from manual import PAGES, ROOT, WITH_EXAMPLES, make_demo, run_page

import suffuse
import suffuse.estimators

PUBLIC = {
    **{name: getattr(suffuse, name) for name in suffuse.__all__},
    **{f"estimators.{name}": getattr(suffuse.estimators, name) for name in suffuse.estimators.__all__},
}
UNDOCUMENTED = {"of", "choosing", "place", "operator", "rows_of"}  # They belong to the layers below.


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    make_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_examples_run(page, demo, tmp_path, capfd, request):
    if "--documents" in page.read_text("utf-8"):
        request.getfixturevalue("meaning")
    run_page(page, demo, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_flags_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
        target = page.parent / path
        assert target.exists()
        headings = (
            re.sub(r"[^\w\s#]", "", target.read_text("utf-8").lower().replace("-", " ")) if anchor else ""
        )
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in headings
    flags = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
    assert set(flags.findall(text)) <= {
        "--help",
        *flags.findall((ROOT / "tests" / "interface.txt").read_text()),
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_documented(name):
    value = PUBLIC[name]
    assert f"::: suffuse.{name}\n" in (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert ">>> " in (text := value.__doc__ or "")
    if inspect.isfunction(value) or name.startswith("estimators."):
        assert re.findall(r"(?m)^ +\**(\w+): ", text.partition("Returns:")[0]) == list(
            inspect.signature(value).parameters
        )
        assert "Returns:" in text or inspect.signature(value).return_annotation in (
            None,
            inspect.Signature.empty,
        )
    own = (base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("suffuse"))
    for member, each in (item for base in own for item in vars(base).items()):
        is_call = inspect.isroutine(each) or isinstance(each, property)
        if (
            is_call
            and not member.startswith("_")
            and not member.endswith("_request")
            and member not in UNDOCUMENTED
        ):
            assert each.__doc__, member


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"suffuse": suffuse}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
