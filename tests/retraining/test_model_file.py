"""The `.qkm` file: the same bytes for one seed, and one line for any damage."""

import json
import warnings
import zipfile
from io import BytesIO

import numpy as np
import pytest

import qkanc
from qkanc.model.model_file import write_members
from tests.retraining.support import NUMBERS, batch, picked, source, trained

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")

TEXT = source(
    "layer * -> 1 { curve = bspline(intervals = 2); encoding = binary(2) }",
    NUMBERS + ", kind",
    data="weight = w; test = holdout(0.2)",
)


def build():
    model = trained(TEXT, batch(0)).update(batch(1), picked(batch(0), slice(9)), decay=0.9)
    return model.update(batch(2, shift=3) | {"kind": "pink"})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.qkm"
    build().save(path)
    return path


@pytest.fixture
def members(saved):
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def one_line_error(path):
    with pytest.raises(qkanc.InputError) as caught:
        qkanc.load(path)
    assert "\n" not in str(caught.value)
    assert path.name in str(caught.value)
    return str(caught.value)


def test_one_history_gives_the_same_bytes(saved, tmp_path):
    build().save(tmp_path / "again.qkm")
    qkanc.load(saved).save(tmp_path / "copy.qkm")
    assert (tmp_path / "again.qkm").read_bytes() == saved.read_bytes()
    assert (tmp_path / "copy.qkm").read_bytes() == saved.read_bytes()


def test_the_size_does_not_depend_on_the_rows(tmp_path):
    for count in (1000, 100_000):
        trained(source(), batch(0, count)).save(tmp_path / f"{count}.qkm")
    small, large = (path.stat().st_size for path in tmp_path.iterdir())
    assert abs(large - small) < 64


def test_a_cut_file(saved, tmp_path):
    whole, path = saved.read_bytes(), tmp_path / "cut.qkm"
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        assert "not a whole qkanc model" in one_line_error(path)


def test_a_flipped_byte_is_refused_or_changes_nothing(saved, tmp_path):
    whole, path, copy = saved.read_bytes(), tmp_path / "flipped.qkm", tmp_path / "copy.qkm"
    for place in range(0, len(whole), 41):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            qkanc.load(path).save(copy)
        except qkanc.InputError:
            one_line_error(path)
        else:
            assert copy.read_bytes() == whole


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [(b'"format": 2', b'"format": 3', "upgrade qkanc"), (b'"seed": 0', b'"seed": 1', "changed")],
)
def test_an_edited_or_newer_file(members, tmp_path, old, new, words):
    with zipfile.ZipFile(path := tmp_path / "edited.qkm", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))
    assert words in one_line_error(path)


def test_arrays_that_do_not_fit(members, tmp_path):
    path = tmp_path / "edited.qkm"
    for name in (name for name in members if name.endswith(".npy")):
        array = np.load(BytesIO(members[name]))
        longer = np.append(array, array.dtype.type(0))
        for wrong in longer, array.astype(object), array.astype(complex):
            np.save(buffer := BytesIO(), wrong)
            write_members(members | {name: buffer.getvalue()}, path)
            one_line_error(path)


def slots(value):
    """Each place in the description, as its holder and its key."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 5)):
            yield value, key
            yield from slots(value[key])


def test_any_wrong_value_is_refused_or_harmless(members, tmp_path):
    """The checksum is made anew, as it would be by a program that writes these files wrongly."""
    description, path, refused = json.loads(members["model.json"]), tmp_path / "edited.qkm", 0
    rng, rows = np.random.default_rng(0), batch(9, 20)
    wrong = [None, -1, 10**9, 0.5, float("nan"), "text", [], [[]], {}]
    for holder, key in list(slots(description)):
        right = holder[key]
        for pick in rng.choice(len(wrong), 1):
            holder[key] = wrong[pick]
            write_members(members | {"model.json": json.dumps(description).encode()}, path)
            try:
                with warnings.catch_warnings(action="ignore"):
                    model = qkanc.load(path)
                    assert model.predict(rows).shape == (20,)
                    model.update(rows)
            except qkanc.InputError:
                refused += 1
        holder[key] = right
    assert refused > 100
