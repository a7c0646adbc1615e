"""`python -m mlx_rep.generate`"""

import sys
from types import ModuleType
from typing import NoReturn

from mlx_rep.cli.main import main


class _NotAFunction(ModuleType):
    """`from mlx_rep import generate` gives this module, where mlx-vlm's users expect a function."""

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "mlx_rep.generate is the command line. For mlx-vlm's function, write "
            "`from mlx_rep.compat import generate`; or call mlx_rep.load(...).generate(...)"
        )


if __name__ == "__main__":
    raise SystemExit(main())
sys.modules[__name__].__class__ = _NotAFunction
