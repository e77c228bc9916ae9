"""A method with its parameters."""

from dataclasses import dataclass, fields, replace
from typing import Any

from suffuse.errors import InputError, check_choice, check_count, check_range

MODES = ("simplex", "dictionary", "unconstrained")
ROUNDINGS = ("value", "rank")
MAX_STEPS = 1000
_ADADIF = {"steps": 20, "smoothness": 15.0, "mode": "simplex", "ridge": None}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "auto": _ADADIF | {"balanced": None},
    "adadif": _ADADIF,
    "robust": {"steps": 50, "ridge": 1000.0, "quantile": 0.5},
    "ppr": {"damping": 0.98, "steps": None},
    "heat": {"time": 5.0, "steps": None},
    "harmonic": {"rounding": None},
    "zhou": {"damping": 0.99, "rounding": None, "tau": None},
    "andersen-lang": {"damping": 0.99, "rounding": None},
    "joachims": {"rounding": None},
}
_MULTI_LABEL_DEFAULTS: dict[str, dict[str, Any]] = {
    method: {"steps": 10, "smoothness": 5.0} for method in ("auto", "adadif")
}
METHODS = tuple(_DEFAULTS)


def parameters_of(method: str) -> tuple[str, ...]:
    check_choice("method", method, METHODS)
    return tuple(_DEFAULTS[method])


@dataclass(frozen=True)
class Settings:
    """A parameter is None where it is not given, or does not apply."""

    method: str
    steps: int | None = None
    smoothness: float | None = None
    mode: str | None = None
    ridge: float | None = None
    damping: float | None = None
    time: float | None = None
    balanced: bool | None = None
    quantile: float | None = None
    rounding: str | None = None
    tau: float | None = None

    def __post_init__(self) -> None:
        allowed = parameters_of(self.method)
        for name in self.given():
            if name not in allowed:
                users = [method for method in METHODS if name in _DEFAULTS[method]]
                raise InputError(
                    f"{name} does not apply to method {self.method}, only to: {', '.join(users)}."
                )
        if self.steps is not None:
            check_count("steps", self.steps, most=MAX_STEPS)
        if self.mode is not None:
            check_choice("mode", self.mode, MODES)
        if self.rounding is not None:
            check_choice("rounding", self.rounding, ROUNDINGS)
        if self.quantile is not None:
            check_range("quantile", self.quantile, 0, 1, ends="[]")
        if self.smoothness is not None:
            check_range("smoothness", self.smoothness, 0, 1e100, ends="[)")
        for name, high in (("ridge", 1e100), ("damping", 1), ("time", 1e9), ("tau", 1e100)):
            if getattr(self, name) is not None:
                check_range(name, getattr(self, name), 0, high)

    def given(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in values.items() if value is not None}

    def with_defaults(self, multi_label: bool) -> "Settings":
        defaults: dict[str, Any] = _DEFAULTS[self.method] | (
            _MULTI_LABEL_DEFAULTS.get(self.method, {}) if multi_label else {}
        )
        return replace(self, **(defaults | self.given()))

    def as_adadif(self) -> "Settings":
        """The diffusion that `auto` starts from."""
        return replace(self, method="adadif", balanced=None)

    def describe(self) -> str:
        return " ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.given().items()
        )
