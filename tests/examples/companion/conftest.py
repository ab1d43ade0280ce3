import sys
from pathlib import Path

# Python does the same when it runs app.py.
sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "companion"))
