"""The fast path on a CPU; `fast_path.speed_up` is the way in."""
