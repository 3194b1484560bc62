"""The kinds of encoding. To add one, write its file and list it in `ENCODINGS`."""

from qkanc.encodings.binary import Binary
from qkanc.encodings.domain_wall import DomainWall
from qkanc.encodings.encoding import Encoding
from qkanc.encodings.radix2 import Radix2
from qkanc.encodings.unary import Unary

ENCODINGS: tuple[type[Encoding], ...] = (Binary, Radix2, Unary, DomainWall)

__all__ = ["ENCODINGS", "Binary", "DomainWall", "Encoding", "Radix2", "Unary"]
