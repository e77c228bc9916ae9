import re

import pytest
import typer
from samples import ENDS_CSV, TRIANGLES_CSV

from suffuse.cli import help
from suffuse.cli.main import app

COMMANDS = typer.main.get_command(app).commands
CHOICES = [
    (name, option.opts[0], option.metavar.strip("[]").split("|"))
    for name in ("classify", "audit", "rank", "cluster", "embed", "knn", "recommend")
    for option in COMMANDS[name].params
    if "|" in (option.metavar or "")
    and (name in ("classify", "knn") or help._TOPIC_OF.get(option.name, "Method") == "Method")
    and (name != "classify" or help._TOPIC_OF[option.name] != "Feature vectors")
]


def test_the_first_screen_of_classify_is_enough_for_the_main_job(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    screen = run("classify", "--help").out
    assert all(
        f"\n  {word}" in screen
        for word in ("EDGES", "LABELS", "--attributes", "--label-column", "-o", "--join")
    )
    titles = re.findall(r"(?m)^(\w[^:\n]*):$", run("classify", "--help-all").out)
    assert (titles[:4], titles[-2]) == (["The job", "Output", "Method", "Reading the input"], "Scale")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_in_the_help(run, name):
    text = run(name, "--help-all").out
    assert all(
        flag in text for option in COMMANDS[name].params for flag in option.opts if flag.startswith("-")
    )


def test_the_topics_name_real_options():
    assert set(help._TOPIC_OF) - {each.name for command in COMMANDS.values() for each in command.params} == {
        "help"
    }


def test_commands_are_grouped_by_task(run):
    assert re.search(r"Label nodes or edges:\n  classify .*\n(.*\n)?  find ", run("--help").out)


@pytest.mark.parametrize(("name", "flag", "choices"), CHOICES)
def test_the_listed_choices_are_the_real_ones_and_a_slip_gets_a_suggestion(run, write, name, flag, choices):
    edges, labels = write("e.csv", TRIANGLES_CSV), write("l.csv", ENDS_CSV)
    arguments = {
        "classify": [edges, labels, *["--method", "harmonic"] * (flag == "--rounding")],
        "audit": [edges, labels],
        "knn": [write("p.csv", "1.5,2\n2.5,4\n3.5,3\n")],
        "rank": [edges, "--from", "a"],
        "cluster": [edges, "--from", "a"],
    }.get(name, [edges])
    error = run(name, *arguments, flag, choices[-1] + "x").err
    assert set(re.search(r"must be one of (.*); got", error)[1].split(", ")) == set(choices)
    assert f"Did you mean {choices[-1]!r}?" in error


@pytest.mark.parametrize("command", COMMANDS)
def test_the_short_help_is_short_and_has_an_example(run, command):
    short, whole = (run(command, flag).out for flag in ("--help", "--help-all"))
    assert len(short.splitlines()) <= min(50, len(whole.splitlines()))
    assert short.count(f"suffuse {command} ") > 1
