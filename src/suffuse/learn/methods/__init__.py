"""The methods by name. To add one, write its class and list it here."""

from suffuse.learn.methods.adadif import AdaDif
from suffuse.learn.methods.auto import Auto
from suffuse.learn.methods.base import Method
from suffuse.learn.methods.cuts import AndersenLang, Harmonic, Joachims, Zhou
from suffuse.learn.methods.fixed import HeatKernel, Ppr
from suffuse.learn.methods.robust import Robust

_KINDS: list[type[Method]] = [Auto, AdaDif, Robust, Ppr, HeatKernel, Harmonic, Zhou, AndersenLang, Joachims]
METHODS = {kind.name: kind for kind in _KINDS}
