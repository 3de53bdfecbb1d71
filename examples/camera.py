"""Recognise places from camera frames, which have no files.

    python examples/camera.py FOLDER FRAME

The pictures in FOLDER stand in for the frames of a first pass, and FRAME for one seen later.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval import Collection

with tempfile.TemporaryDirectory() as folder, Collection(folder) as places:
    for path in sorted(Path(sys.argv[1]).glob("*.jpg")):
        places.add(np.asarray(Image.open(path).convert("RGB")), key=path.stem)
    for hit in places.search(sys.argv[2], top=1, confident=True):
        print(f"This is {hit.path}, seen with the pose {hit.matches[0].pose}")
