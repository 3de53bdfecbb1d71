"""Every file that was fitted to data. `docs/fitting.md` says how each is made."""

from pathlib import Path

FOLDER = Path(__file__).parent
