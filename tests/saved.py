"""Tell whether a committed result still opens as it did."""

import hashlib
import json


def fingerprint(result):
    """Hash every variable and attribute, apart from how the libraries hold text."""
    parts = {
        name: [values.dims, values.values.tolist()] for name, values in result.variables.items()
    }
    return hashlib.sha256(json.dumps([parts, result.attrs], sort_keys=True).encode()).hexdigest()
