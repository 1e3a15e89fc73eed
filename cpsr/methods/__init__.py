"""The linking methods, by the name that `--method` takes."""

from cpsr.methods.baselines import IN_LINKS, PRIOR
from cpsr.methods.default import DEFAULT
from cpsr.methods.thesis import THESIS

METHODS = {"cpsr": DEFAULT, "cpsr-thesis": THESIS, "prior": PRIOR, "in-links": IN_LINKS}
