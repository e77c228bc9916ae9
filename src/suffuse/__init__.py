"""Learning on graphs by diffusion. Names load on first use, so that importing costs nothing."""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import of these modules would load scikit-learn, and hide the standard library's typing.
__all__ = [name for name in _names if name not in ("errors", "estimators", "typing")]
