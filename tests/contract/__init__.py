"""These tests check that Voxline still offers all that a release has offered.

`released.toml` lists that surface, and `programs/` holds programs that were written against it.
The tests see Voxline from outside: they use only its processes, its protocols and the Python names
in docs/public.md. They share no helper with the other tests, so that the same files run on any
version. If one fails, mend Voxline and not the test.
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.clients", f"{__name__}.released")
