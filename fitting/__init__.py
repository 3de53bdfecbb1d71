"""The scripts that make the files in `graphs/fitted`. `docs/fitting.md` says how to run them."""
