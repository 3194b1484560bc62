from qkanc.circuits.numba_cache import jitted


def triple(number):
    return 3 * number


def test_a_damaged_cache_of_loops_only_costs_time(tmp_path, monkeypatch):
    monkeypatch.setenv("QKANC_CACHE", str(tmp_path))
    assert jitted(triple)(2) == 6
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    for file in files:
        file.write_bytes(b"damaged")
    assert jitted(triple)(3) == 9
