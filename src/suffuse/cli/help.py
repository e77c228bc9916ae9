"""Help in groups: commands by task, and options by what they are about."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Context, Exit, Option
from typer.core import TyperCommand, TyperGroup

from suffuse.errors import InputError

TASKS = {
    "Label nodes or edges": ("classify", "classify-edges", "find", "suggest", "regress", "review"),
    "Check labels": ("explain", "audit", "evaluate", "backtest"),
    "Look round a seed": ("rank", "cluster", "profile"),
    "Embed and link": ("embed", "similar", "links", "knn", "recommend"),
    "Files": ("info", "convert", "demo"),
}

# An option that is not listed is part of the command's own job, which comes first.
_JOB = "The job"
_TOPICS = {
    "Output": "only report probabilities further_labels min_confidence by_source by_class plot sets",
    "Method": "quick method base_rate balanced tune drop_suspects allow_drift steps smoothness mode ridge damping time "
    "quantile rounding tau rho kappa tol draws min_accuracy transform raw item_model neighbours l1 l2 seed",
    "Reading the input": "format delimiter header encoding decimal sheet source target weight unweighted duplicates "
    "bipartite id_attribute",
    "Edge columns and time": "edge_attributes edge_time relation edge_column date_order time_format as_of label_time "
    "no_label_time static_edges",
    "Reading LABELS": "more_labels node_column label_attribute label_format label_split unlabelled "
    "label_sheet label_delimiter label_header label_decimal label_encoding",
    "Reading EXAMPLES": "example_sheet example_delimiter example_encoding",
    "Reading --attributes": "text_model attribute_column attribute_kind attribute_node_column attribute_delimiter "
    "attribute_header attribute_encoding attribute_decimal attribute_sheet",
    "Feature vectors": "points k weighting width metric standardize search densify keep id_column ignore",
    "Scale": "threads memory scheduler workers",
    "Help": "verbose help_all help",
}
_TOPIC_OF = {name: topic for topic, names in _TOPICS.items() for name in names.split()}
# Where a name means something else, or is what the command is about.
_OWN = {
    "knn": {"k", "weighting", "metric", "standardize"},
    "links": {"time"},
    "recommend": {"time"},
    "backtest": {"label_time"},
    "review": {"report"},
}
# The short help has these, beside the options of the job itself.
_USUAL = "only report probabilities quick base_rate source target verbose help_all".split()
_OUTPUTS = ("output", "further_labels", "report", "save", "plot", "sets")
_WIDEST_FLAG = 24  # characters; a longer one has its help on the next line


def _write(formatter: Any, title: str, rows: Iterable[tuple[str, str]]) -> None:
    if listed := list(rows):
        with formatter.section(title):
            formatter.write_dl(listed, col_max=_WIDEST_FLAG)


def _show_all(ctx: Context, asked: bool) -> None:
    if asked:
        ctx.meta["all"] = True
        print(ctx.get_help())
        raise Exit


@dataclass(frozen=True)
class CommonFlags:
    verbose: Annotated[bool, Option("--verbose", help="Give the whole summary.")] = False
    help_all: Annotated[
        bool, Option("--help-all", callback=_show_all, is_eager=True, help="List every option.")
    ] = False


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses what would otherwise be lost: a value given twice, or one output written over another."""
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} takes one value, and was given more than once.")
        outputs = [os.path.realpath(values[name]) for name in _OUTPUTS if isinstance(values.get(name), str)]
        if twice := next((path for path in outputs if outputs.count(path) > 1), None):
            raise InputError(f"Two outputs would both be written to {twice}. Give each a name of its own.")
        return super().parse_args(ctx, args)

    def _arguments(self) -> list[Any]:
        return [each for each in self.params if each.param_type_name == "argument"]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            *(each.metavar if each.required else f"[{each.metavar}]" for each in self._arguments()),
            "[OPTIONS]",
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        topics: dict[str, list[Any]] = {topic: [] for topic in (_JOB, *_TOPICS)}
        topics[_JOB] += [(each.metavar, each.help) for each in self._arguments()]
        options = (each for each in self.get_params(ctx) if each.param_type_name == "option")
        for option in sorted(options, key=lambda each: each.name != "attributes"):
            own = option.name in _OWN.get(self.name or "", ())
            topic = _JOB if own else _TOPIC_OF.get(option.name or "", _JOB)
            if "all" in ctx.meta or topic == _JOB or option.name in _USUAL:
                topics[topic if "all" in ctx.meta else _JOB].append(option.get_help_record(ctx))
        for topic, rows in topics.items():
            _write(formatter, topic, rows)


class Commands(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for task, names in TASKS.items():
            _write(formatter, task, ((name, self.commands[name].get_short_help_str(100)) for name in names))
        _write(
            formatter, "Options", filter(None, (each.get_help_record(ctx) for each in self.get_params(ctx)))
        )
