from hub.backends.unused_flags import unused_flag_notices
from hub.core.options import LoadOptions


def test_only_flags_that_were_given_and_are_not_used_are_named():
    options = LoadOptions(engine="llama.cpp", dtype="float32", fused=False, cache_bytes=0, threads=2, text_only=True)
    assert unused_flag_notices("It", options, "threads") == ("It ignores --dtype, --no-fused, --cache-size.",)
    assert unused_flag_notices("It", LoadOptions(engine="llama.cpp")) == ()
