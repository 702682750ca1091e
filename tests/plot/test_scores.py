import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    "name", ["roc", "precision_recall", "thresholds", "confusion", "calibration", "gains"]
)
def test_each_plot_is_labelled_and_changes_no_setting(name, ax):
    y, p = scored(200)
    assert getattr(fl.plot, name)(y, p, ax=ax) is ax
    pyplot.close(pyplot.figure())  # Matplotlib settles its own back end on first use
    settings = dict(matplotlib.rcParams)
    fresh = getattr(fl.plot, name)(np.where(y, "a", "b"), p, pos_label="a", sample_weight=p)
    pyplot.close(fresh.figure)
    assert all([fresh.get_title(), fresh.get_xlabel(), fresh.get_ylabel()])
    assert dict(matplotlib.rcParams) == settings


def test_short_curves_are_drawn_whole(ax):
    y, p = scored(200, decimals=2)
    steps = fl.plot.precision_recall(y, p, ax=ax).lines[0]
    assert np.trapezoid(steps.get_ydata(), steps.get_xdata()) == pytest.approx(fl.average_precision(y, p))
    ax.clear()
    curve = fl.roc_curve(y, p)
    assert_allclose(fl.plot.roc(y, p, ax=ax).lines[0].get_data(), [curve["fpr"], curve["tpr"]])


@pytest.mark.parametrize("mean", [-1, -8])
def test_long_curves_are_thinned_to_within_a_pixel(mean, ax):
    y, p = scored(500_000, mean=mean)
    fpr, tpr = fl.plot.roc(y, p, ax=ax).lines[0].get_data()
    curve = fl.roc_curve(y, p)
    assert len(fpr) < 2500
    assert abs(np.interp(curve["fpr"] + curve["tpr"], fpr + tpr, tpr) - curve["tpr"]).max() < 1 / 400
    assert legend(ax)[0] == f"AUROC {fl.auroc(y, p):.3f}"


def test_rates_are_drawn_at_their_thresholds(ax):
    y, p = scored(200, decimals=1)
    x, recall = fl.plot.thresholds(y, p, 0.35, ax=ax).lines[0].get_data()
    assert np.interp(0.35, x[::-1], recall[::-1]) == fl.confusion(y, p, 0.35).recall


def test_gains_and_calibration(ax):
    y, p = scored(200)
    table, bins = fl.gains(y, p), fl.calibration(y, p, 5)
    assert_allclose(np.interp(table["share"], *fl.plot.gains(y, p, ax=ax).lines[0].get_data()), table["gain"])
    ax.clear()
    assert_allclose(
        fl.plot.calibration(y, p, 5, ax=ax).lines[0].get_data(), [bins["predicted"], bins["observed"]]
    )


def test_models_share_axes_and_labels_stay_text(ax):
    y, p = scored(200)
    for label in ("_first", r"$\nosuch{$"):
        fl.plot.roc(y, p, label=label, ax=ax)
    assert [text.partition(",")[0] for text in legend(ax)] == ["_first", r"\$\nosuch{\$", "Chance"]
    assert ax.lines[0].get_color() != ax.lines[2].get_color()


def test_three_classes(ax):
    expected, y, P = r_fit("beps")
    wanted = [f"{name}, AUROC {area:.3f}" for name, area in expected["auroc_per_class"].items()]
    assert legend(fl.plot.roc(y, P, ax=ax)) == [*wanted, "Chance"]
    ax.clear()
    fl.plot.confusion(fl.confusion_matrix(y, np.unique(y)[P.argmax(axis=1)]), ax=ax)
    counts = [count for row in expected["confusion_argmax"].values() for count in row.values()]
    assert [int(text.get_text().split()[0]) for text in ax.texts] == counts


def test_calibration_axes_fit_every_model_drawn(ax):
    y, p = scored(20_000, mean=-5.6)
    bins = fl.calibration(y, p)
    fl.plot.calibration(y, p, ax=ax)
    assert ax.get_xlim() == ax.get_ylim() and bins["ci_high"].max() < ax.get_ylim()[1] < 0.1
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1].T, [bins["ci_low"], bins["ci_high"]])
    limits = ax.get_xlim()
    fl.plot.calibration(y, p, bins=1, ax=ax)
    assert ax.get_xlim() == limits
