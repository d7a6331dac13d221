import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rcParams
from matplotlib.text import Text
from oracles import AWKWARD, factor_rows, network, random_graph, random_network

import pgmfit as pf

NASTY = ["<b>", 'a"b', "C#", "$0-$10^$", "_u"]


def texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


def test_labels_stay_text_in_every_picture_and_report(monkeypatch):
    monkeypatch.setenv("PATH", "")
    settings = dict(rcParams)
    bn = pf.randomize(network(dict.fromkeys(NASTY, NASTY[-2:]), {NASTY[3]: NASTY[:3], "_u": [NASTY[3]]}), seed=1)
    fitted = pf.fit(bn, pf.sample(bn, 20, seed=1))
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 5)), columns=NASTY)
    gaussian = pf.fit_ggm([NASTY[:3], NASTY[2:]], rows)
    curve = pf.learning_curve(bn, [10, 20], priors=dict.fromkeys(NASTY, "auto"), seed=1)
    pictures = [
        pf.plot.network(bn),
        pf.plot.cpts(bn, fitted),
        pf.plot.uncertainty(fitted, NASTY[3]),
        pf.plot.query(pf.query(fitted, NASTY[:2], {NASTY[2]: NASTY[3]}, do={NASTY[3]: "_u"})),
        pf.plot.query(pf.query(gaussian, NASTY[:4], {"_u": 1})),
        pf.plot.precision(gaussian),
        pf.plot.gaussian_graph(gaussian),
        pf.plot.learning_curve(curve),
    ]
    for ax in pictures:
        shown = texts(ax)
        assert all(label in shown for label in NASTY)
    assert "&lt;b&gt;=" in fitted._repr_html_()
    assert "<b>=" not in fitted._repr_html_()
    assert dict(rcParams) == settings


@pytest.mark.parametrize("log", [False, True])
def test_the_curve_shows_median_band_theory_and_infinities(log):
    kls = [[np.inf, np.inf, 1], [0.2, 0.3, np.inf], [0.01, 0.02, 0.09]]
    curve = pd.DataFrame(
        [("p", r, 10 ** (i + 1), kl) for i, row in enumerate(kls) for r, kl in enumerate(row)],
        columns=["prior", "repeat", "size", "kl"],
    )
    given = pyplot.subplots()[1]
    assert pf.plot.learning_curve(curve, log=log, parameters=18, ax=given) is given
    theory, median, marks = given.lines
    assert theory.get_ydata() * theory.get_xdata() == pytest.approx(9 / np.log(2))
    assert median.get_ydata() == pytest.approx([np.nan, 0.3, 0.02], nan_ok=True)
    assert marks.get_xdata().tolist() == [10, 100]
    assert (given.get_yscale(), len(given.collections)) == ("log" if log else "linear", 1)
    assert "infinite" in texts(given)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("value", [np.inf, 0.0])
def test_a_curve_with_nothing_to_scale_by_still_draws(log, value):
    curve = pd.DataFrame({"prior": "p", "repeat": [0, 1], "size": 10, "kl": value})
    assert "bits" in texts(pf.plot.learning_curve(curve, log=log))


def test_large_tables_are_summarised_not_squeezed():
    bn = random_network(
        np.random.default_rng(0), states=dict.fromkeys("ABC", AWKWARD[:12]), parents={"A": [], "B": [], "C": ["A", "B"]}
    )
    fitted = pf.fit(bn, pf.sample(bn, 500, seed=1))
    assert len(pf.plot.cpts(bn, fitted).lines[1].get_xdata()) == 12**3 + 24
    assert "the 48 weakest of 144 rows, 10 of 12 states" in pf.plot.uncertainty(fitted, "C").get_title()


def test_intervals_are_drawn_where_the_summary_has_them():
    asia = pf.datasets.asia()
    fitted = pf.fit(asia, pf.sample(asia, 300, seed=1))
    drawn = np.array(pf.plot.uncertainty(fitted, "dysp").collections[0].get_segments())[:, :, 0]
    lines = fitted.summary(nodes="dysp").query("state == 'yes'").sort_values("support", kind="stable")
    assert drawn.tolist() == lines[["lower", "upper"]].to_numpy().tolist()
    filtered = pf.plot.uncertainty(fitted, "dysp", given={"bronc": "no"})
    assert (len(filtered.collections), ["bronc=no" in t.get_text() for t in filtered.get_yticklabels()]) == (
        2,
        [True] * 2,
    )


def test_an_answer_is_drawn_with_its_intervals():
    asia = pf.datasets.asia()
    answer = pf.query(pf.fit(asia, pf.sample(asia, 300, seed=1)), ["lung", "bronc"], {"dysp": "yes"}, level=0.9)
    ax = pf.plot.query(answer)
    assert np.array(ax.collections[0].get_segments())[:, :, 0].tolist() == answer.iloc[:, 1:].to_numpy().tolist()
    assert [bar.get_width() for bar in ax.patches] == answer["estimate"].tolist()
    assert (ax.get_title(), ax.get_xlabel()) == ("lung and bronc, given dysp = yes", "probability, with 90% interval")
    assert "likeliest 48 of 256" in pf.plot.query(pf.query(asia, list(asia.names()))).get_title().replace("\n", " ")


@pytest.mark.parametrize(
    "draw",
    [
        pf.plot.network,
        pf.plot.learning_curve,
        pf.plot.holdout_curve,
        pf.plot.precision,
        pf.plot.query,
        lambda x: pf.plot.uncertainty(x, "A"),
    ],
)
def test_the_wrong_kind_of_argument(draw):
    with pytest.raises(pf.PgmfitError, match="Expected"):
        draw("text")


def test_the_precision_plots_numbers_have_the_sign_of_their_colours():
    book = [[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]]
    ax = pf.plot.precision(pf.fit_ggm([(0, 1), (1, 2), (2, 3), (3, 0)], covariance=book))
    numbers = np.array([float(text.get_text()) for text in ax.texts]).reshape(4, 4)
    assert numbers[0, 3] == -0.047
    assert (np.sign(ax.images[0].get_array().filled(0)) == np.sign(numbers)).all()


@pytest.mark.parametrize("placed", [False, True])
def test_edges_stay_out_of_the_nodes_of_25_variables(placed):
    rng, names = (
        np.random.default_rng(0),
        [f"{scale}{i}" for scale in ("open", "$a$", "neurotic", "E", "C") for i in range(5)],
    )
    fitted = pf.fit_ggm(
        pd.DataFrame(random_graph(rng, 25, 0.3), names, names), pd.DataFrame(factor_rows(rng, 200, 25), columns=names)
    )
    pos = {name: (i % 5, i // 5) for i, name in enumerate(names)} if placed else None
    ax = pf.plot.gaussian_graph(fitted, pos=pos, groups={name: name[:-1] for name in names})
    centres, sizes = np.array([(node.center, (node.width, node.height)) for node in ax.patches]).transpose(1, 0, 2)
    for ends, curve in zip(np.argwhere(np.triu(fitted.adjacency)), ax.collections[0].get_segments(), strict=True):
        dense = np.linspace(curve[:-1], curve[1:], 20).reshape(-1, 1, 2)
        assert set(np.flatnonzero((((dense - centres) / (sizes / 2)) ** 2).sum(axis=2).min(axis=0) < 1)) <= set(ends)
    assert len({node.get_facecolor() for node in ax.patches}) == 5
    assert "$a$" in texts(ax)
    if placed:
        np.testing.assert_allclose(
            (centres - centres[0]) / (centres[1, 0] - centres[0, 0]), list(pos.values()), atol=1e-3
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pos": {"l1": (0, 0)}}, "none for 'b1'"),
        ({"groups": {"sons": ["L1"]}}, "Did you mean 'l1'"),
        ({"groups": 3}, "dict"),
    ],
)
def test_bad_places_and_groups(options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.plot.gaussian_graph(pf.fit_ggm([("l1", "b1")], pf.datasets.frets()), **options)


def test_a_mixed_network_boxes_its_discrete_nodes():
    ax = pf.plot.network(pf.fit_clg("species -> body_mass <- bill_len", pf.datasets.penguins()))
    assert [type(node).__name__ for node in ax.patches[:3]] == ["FancyBboxPatch", "Ellipse", "Ellipse"]
