"""Options that save a fitted model, and apply a saved one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli.options import prepare_model_file
from suffuse.cli.terminal import say
from suffuse.errors import InputError


@dataclass(frozen=True)
class ModelOptions:
    save: Annotated[str | None, Option(metavar="FILE", help="Save the fitted model, as .npz.")] = None
    load: Annotated[
        str | None,
        Option(metavar="FILE", help="Apply a saved model, with no new fit."),
    ] = None

    def prepare(self, inputs: Sequence[str | None], **fitting: Any) -> "suffuse.Model | None":
        """Before any work. `fitting` are the options that only a fit can use."""
        prepare_model_file(self.save, *inputs)
        if self.load is None:
            return None
        if given := next((name for name, value in fitting.items() if value), None):
            raise InputError(f"`{given}` applies to a fit, and --load fits nothing. Leave out one of them.")
        return suffuse.load_model(self.load)

    def write(self, result: Any) -> None:
        if self.save is not None:
            result.save(self.save)
            say(f"Saved the model to {self.save}")


def predict(model: "suffuse.Model", inputs: dict[str, Any], *, numbers: bool) -> Any:
    """The seed is the model's own."""
    if numbers == bool(model.classes):
        kind, command = ("classes", "classify") if numbers else ("numbers", "regress")
        raise InputError(f"This model predicts {kind}. Load it with suffuse {command}.")
    return model.predict(**{name: value for name, value in inputs.items() if name != "seed"})
