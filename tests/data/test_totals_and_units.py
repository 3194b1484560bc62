import pytest

import qkanc
from qkanc.data import open_source

ROWS = "kind,size,y\na,1.5,2\nb,2.5,3\na,3.5,4\nb,4.5,5\n"


def column(tmp_path, text, name="size"):
    (tmp_path / "rows.csv").write_text(text)
    source = open_source(tmp_path / "rows.csv", labelled=True)
    return source.select({name: source.kind(name)}).whole().columns[name]


@pytest.mark.parametrize("repeats", [1, 30_000])
@pytest.mark.parametrize(
    "footer",
    [
        "Total,{},{}\n",
        "\nGesamtergebnis,{},{}\n,,\n",
        '"Grand total",,{1}',
        ",{},{}\n",
        "All,{},{}",
    ],
)
def test_a_last_row_of_totals_is_no_row(tmp_path, footer, repeats):
    header, body = ROWS.split("\n", 1)
    text = f"{header}\n{body * repeats}" + footer.format(12 * repeats, 14 * repeats)
    assert column(tmp_path, text).tolist() == [1.5, 2.5, 3.5, 4.5] * repeats


@pytest.mark.parametrize(
    "more", ["Total,2,3\n", "Total,12,14\na,1,1\n", "Total,1,1\nTotal,99,99\n"]
)
def test_total_can_be_a_label(tmp_path, more):
    assert len(column(tmp_path, ROWS + more)) == 4 + more.count("\n")


@pytest.mark.parametrize("unit", [" mm", "kg", "°C", " km/h"])
def test_numbers_may_all_have_one_unit(tmp_path, unit):
    text = "size,y\n" + "".join(f"{n / 2}{unit},1\n" for n in range(20))
    assert column(tmp_path, text).tolist() == [n / 2 for n in range(20)]


def test_another_unit_is_an_error_and_codes_stay_text(tmp_path):
    with pytest.raises(qkanc.InputError, match="300 g"):
        column(tmp_path, "size,y\n" + "".join(f"{n} kg,1\n" for n in range(20)) + "300 g,1\n")
    assert column(tmp_path, "size,y\n4G,1\n5G,2\n4G,3\n").categories == ("4G", "5G")
