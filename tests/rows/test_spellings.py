from pathlib import Path

import pandas as pd
import pytest
from oracles import network

import pgmfit as pf

BN = network({"Saison": ["été", "hiver"], "B": ["no", "yes"], "C": ["1", "0", "2.5"]}, {"B": ["Saison"], "C": ["B"]})


ROWS = [["été", "no", "1"], ["hiver", "yes", "0"], ["hiver", "no", "2.5"], ["été", "no", "0"], ["hiver", "yes", "0"]]


FRAME = pd.DataFrame(ROWS, columns=["Saison", "B", "C"])


def written(text, encoding="utf-8", name="t.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def test_a_series_of_weights_is_never_paired_against_its_index():
    with pytest.raises(pf.PgmfitError, match="index does not match"):
        pf.fit(BN, [FRAME[::-1]], weights=pd.Series(range(5)))


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1,5;1000,25\n-2;3\n0,125;7e1\n",
        'a,b\n"1,5","1.000,25"\n-2,3\n"0,125",70\n',
        'a,b\n1.5,"1,000.25"\n\u22122, 3 \n,\n.125,70\n',
        "Title\n\na\tb\tname\n1,5\t1 000,25\tx\n-2\t3\ty\n0,125\t70\tz\n",
    ],
)
def test_numbers_as_people_write_them(text):
    assert pf.fit_ggm([("a", "b")], written(text)).mean.tolist() == pytest.approx([-0.375 / 3, 1073.25 / 3])


@pytest.mark.parametrize(
    "text", ['a,b\n"1,234",1\n2,5\n3,4\n', "a;b\n1.234;1,5\n2;5\n3;4\n", "a;b\n1.200;1\n950;5\n3;4\n"]
)
def test_an_ambiguous_number_is_not_guessed(text):
    with pytest.raises(pf.PgmfitError, match=r"line 2.*ambiguous"):
        pf.fit_ggm([("a", "b")], written(text))
