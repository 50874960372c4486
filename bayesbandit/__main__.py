"""Run the command line as ``python -m bayesbandit``."""

from bayesbandit.cli.main import main

if __name__ == "__main__":
    main()
