"""What happens in a trial, on any devices."""

from .psi import Psi

__all__ = ["Psi"]
