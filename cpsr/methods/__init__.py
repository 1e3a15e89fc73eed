"""The linking methods, by the name that `--method` takes."""

from collections.abc import Sequence

from cpsr.errors import CpsrError
from cpsr.methods.baselines import IN_LINKS, PRIOR, VIEWS
from cpsr.methods.commonness import COMMONNESS, FUZZY_COMMONNESS
from cpsr.methods.default import DEFAULT
from cpsr.methods.ficlone import FICLONE_NED, FICLONE_SA
from cpsr.methods.method import Method
from cpsr.methods.thesis import THESIS
from cpsr.methods.ulied import ULIED
from cpsr.options import LinkingOptions

METHODS = {
    "cpsr": DEFAULT,
    "cpsr-thesis": THESIS,
    "ulied": ULIED,
    "ficlone": FICLONE_NED,
    "ficlone-sa": FICLONE_SA,
    "commonness": COMMONNESS,
    "commonness-fuzzy": FUZZY_COMMONNESS,
    "prior": PRIOR,
    "in-links": IN_LINKS,
    "views": VIEWS,
}
# The options that only some methods read. Each is None unless it was given.
METHOD_OPTIONS = sorted({option for method in METHODS.values() for option in method.options})


def find_method(name: str) -> Method:
    """The method with this name. Raises CpsrError, with the choices, if there is none."""
    if name not in METHODS:
        raise CpsrError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]


def check_options(names: Sequence[str], options: LinkingOptions) -> None:
    """Refuse an option that was given, but that none of the named methods would read."""
    for option in METHOD_OPTIONS:
        is_read = any(option in find_method(name).options for name in names)
        if getattr(options, option) is not None and not is_read:
            readers = ", ".join(name for name, each in METHODS.items() if option in each.options)
            raise CpsrError(f"--{option} is for the method {readers}, not for {', '.join(names)}")
