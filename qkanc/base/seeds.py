"""Seeds that depend only on the run's seed and on what they are for."""

from hashlib import blake2b


def derive(seed: int, *purpose: str | int) -> int:
    """A seed below 2^31, which is the range that every sampler accepts."""
    digest = blake2b(repr((int(seed), *map(str, purpose))).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") >> 1
