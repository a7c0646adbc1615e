"""`python -m mlx_rep.generate`"""

from mlx_rep.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
