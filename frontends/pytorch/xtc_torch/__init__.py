"""Exports a PyTorch module as a training graph for xtc."""

from xtc_torch.errors import ExportError
from xtc_torch.exporter import export

__all__ = ["ExportError", "export"]
