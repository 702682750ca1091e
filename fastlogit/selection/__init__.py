"""Choosing a penalty: paths of fits, splits of the rows, and validation."""

from fastlogit.selection.path import Path, fit_path
from fastlogit.selection.splitting import Split, split
from fastlogit.selection.validation import Selection, select

__all__ = ["Path", "Selection", "Split", "fit_path", "select", "split"]
