"""A result's methods paragraph. Each method writes its sentences in `terrazzo.METHOD.account`."""

from collections.abc import Sequence
from importlib import import_module

import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.results import require_method
from terrazzo.outputs import methods_with_outputs

# By the words that cite them.
_REFERENCES = {
    "Abolhassani et al., 2023": "Abolhassani A, Prates MO, Mahmoodi S. Statistics in Biosciences "
    "(2023). doi:10.1007/s12561-022-09353-7.",
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y. Controlling the false discovery "
    "rate. Journal of the Royal Statistical Society B 57:289–300 (1995).",
    "Besag and Clifford, 1991": "Besag J, Clifford P. Sequential Monte Carlo p-values. Biometrika "
    "78:301–304 (1991).",
    "Cliff and Ord, 1981": "Cliff AD, Ord JK. Spatial Processes: Models and Applications. Pion "
    "(1981).",
    "Cox, 1972": "Cox DR. Regression models and life-tables. Journal of the Royal Statistical "
    "Society B 34:187–220 (1972).",
    "Firth, 1993": "Firth D. Bias reduction of maximum likelihood estimates. Biometrika 80:27–38 "
    "(1993).",
    "Hodges and Lehmann, 1963": "Hodges JL, Lehmann EL. Estimates of location based on rank tests. "
    "Annals of Mathematical Statistics 34:598–611 (1963).",
    "Kulldorff, 1997": "Kulldorff M. A spatial scan statistic. Communications in Statistics: "
    "Theory and Methods 26:1481–1496 (1997).",
    "Li et al., 2019": "Li Q, Wang X, Liang F, Yi F, Xie Y, Gazdar A, Xiao G. A Bayesian hidden "
    "Potts mixture model for analyzing lung cancer pathology images. Biostatistics 20:565 "
    "(2019).",
    "Medvedovic et al., 2004": "Medvedovic M, Yeung KY, Bumgarner RE. Bayesian mixture model based "
    "clustering of replicated microarray data. Bioinformatics 20:1222–1232 (2004).",
    "Vehtari et al., 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC. "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of "
    "MCMC. Bayesian Analysis 16:667–718 (2021).",
}


def methods(result: xr.Dataset) -> str:
    """A paragraph for a paper, with this run's settings, counts, exclusions, tests and version.

    After a blank line come its references, one on each line.

    Args:
        result: Of any method.
    """
    text, references = paragraph(result)
    return "\n".join([text, "", *references]).strip()


def paragraph(result: xr.Dataset, account: Sequence[str] = ()) -> tuple[str, list[str]]:
    """The text of `methods`, and its references. Give the method's `account` if it is at hand."""
    require_method(result)
    if (method := result.attrs["method"]) not in methods_with_outputs():
        raise InputError(f"There is no methods paragraph for a {method} result.")
    sentences = list(account or import_module(f"terrazzo.{method}.account").account(result))
    if result.attrs["status"] in ("running", "stopped"):
        sentences.append("The run had not come to its end, so its results are provisional.")
    version, seed = result.attrs["software_version"], result.attrs["seed"]
    text = " ".join([*sentences, f"All of this was done with Terrazzo {version} (seed {seed})."])
    return text, [reference for cited, reference in _REFERENCES.items() if cited in text]
