import pytest

pytest.register_assert_rewrite("tests.output.speakers")
