"""What tests share."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("PARIBUS_TEST_DATA") or ROOT.parent / "shared" / "data").resolve()
