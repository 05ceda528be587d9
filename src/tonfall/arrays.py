"""The array type that signals, features and weights share."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
