"""`python -m mlx_rep`"""

from mlx_rep.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
