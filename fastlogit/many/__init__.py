"""Many fits in one call.

Two engines take the plain ones: `small` solves many small problems in one compiled call, and `together`
lets several fits share each read of X. Whatever they cannot prove right goes to `general`, as in `fit`.
"""

from fastlogit.many.by_group import fit_by
from fastlogit.many.by_resample import bootstrap
from fastlogit.many.by_target import fit_each
from fastlogit.many.fits import Fits

__all__ = ["Fits", "bootstrap", "fit_by", "fit_each"]
