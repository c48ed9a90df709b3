import pytest

pytest.register_assert_rewrite("tests.families.harness", "tests.families.promises")
