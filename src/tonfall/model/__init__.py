"""`Model` and its saved folder."""

from tonfall.model.loading import load
from tonfall.model.model import Model

__all__ = ["Model", "load"]
