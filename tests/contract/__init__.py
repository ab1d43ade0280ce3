"""These tests check that what the user docs show still works. DEVELOPERS.md has the promise.

Flags, codes, metrics, signatures and programs are read from the docs and from examples/.
`documented.toml` adds the types of fields, which the docs give only in words. The tests see Voxline
from outside, by its processes, its protocols and its public Python names.

If one fails, mend Voxline. If users gain by the break, change the docs instead, and give the
upgrade step in CHANGELOG.md.
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.clients", f"{__name__}.documented")
