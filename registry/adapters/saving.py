"""A fitted classifier as bytes, by skops, which calls nothing that it was not told to trust."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BenchError

# skops trusts scikit-learn's estimators. These hold the parts of some that it does not list.
TRUSTED = (
    "numpy.dtype", "sklearn._loss.", "sklearn.calibration.", "sklearn.ensemble.",
    "sklearn.feature_selection.", "sklearn.gaussian_process.", "sklearn.metrics.",
    "sklearn.model_selection.", "sklearn.neighbors.", "sklearn.neural_network.", "sklearn.tree.",
    "sklearn.utils._bunch.Bunch", "sklearn.utils._metadata_requests.",
)  # fmt: skip


def dumped(fitted: Any, template: Any) -> NDArray[np.uint8]:
    """It is read back at once, so that what cannot be restored is known now."""
    import skops.io

    try:
        content = np.frombuffer(skops.io.dumps(fitted), np.uint8)
    except Exception as error:  # whatever a step's own reduction raises
        raise BenchError(f"{str(error).rstrip('.')}.") from error
    loaded(content, template)
    return content


def loaded(content: NDArray[np.uint8], template: Any) -> Any:
    """Beyond scikit-learn, it may hold only what the user's own unfitted `template` vouches for."""
    import skops.io

    try:
        own = skops.io.get_untrusted_types(data=skops.io.dumps(template))
        packages = {name.partition(".")[0] for name in own}
        packages -= {*sys.stdlib_module_names, "numpy", "scipy", "sklearn", "__main__"}
        held = skops.io.get_untrusted_types(data=content.tobytes())
        trusted = (*TRUSTED, *(f"{package}." for package in packages))
        if not (others := [n for n in held if n not in own and not n.startswith(trusted)]):
            return skops.io.loads(content.tobytes(), trusted=held)
    except Exception as error:
        raise BenchError(f"{str(error).rstrip('.')}.") from error
    raise BenchError(
        f"it contains {', '.join(others)}, which is loaded only along with the code that "
        "defines it. Register the model in a file, and give that with --plugin."
    )
